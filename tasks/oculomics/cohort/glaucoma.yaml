# Four routes to a diagnosis. The drug and procedure lists are model-selected from UK Biobank's
# codings and need a clinician's review. Drugs also taken for other reasons are left out.
name: glaucoma
needs_review: true
criteria:
  - route: hospital diagnosis
    field: 41270  # ICD-10, without "glaucoma suspect"
    prefixes: [H40]
    excluding: [H400]
  - route: hospital diagnosis
    field: 41271  # ICD-9, without "borderline glaucoma"
    prefixes: [365]
    excluding: [3650]
  - route: self-report
    field: 6148  # Eye problems, at the touchscreen
    codes: [2]
  - route: self-report
    field: 20002  # Non-cancer illness, at the interview
    codes: [1277]
  - route: medication
    field: 20003
    codes:
      - 1140853558  # physostigmine+pilocarpine 0.25%+2% eye drops
      - 1140853574  # opulets pilocarp-1% del 0.5ml
      - 1140853576  # isopto epinal 1% eye drops
      - 1140853596  # tosmilen 0.25% eye drops
      - 1140864342  # glaucol 0.25% single-use eye drops
      - 1140875828  # ocusert pilo 20 ocular insert
      - 1140875840  # timolol 0.25% eye drops
      - 1140875934  # apraclonidine
      - 1140877988  # teoptic 1% eye drops
      - 1140877992  # propine eye drops
      - 1140877994  # minims metipranolol 0.1% single-use eye drops
      - 1140877998  # eserine sulphate 1.0% eye drops
      - 1140878020  # isopto carpine 0.5% eye drops
      - 1140878080  # sno pilo 1% eye drops
      - 1140878092  # minims pilocarpine nitrate 1% single-use eye drops
      - 1140878098  # betagan eye drops
      - 1140878212  # humorsol 0.25% eye drops
      - 1140879826  # levobunolol
      - 1140879828  # glauline eye drops
      - 1140881798  # ismelin 5% eye drops
      - 1140881800  # ganda 1+0.2 eye drops
      - 1140881864  # guanethidine monosulphate+adrenaline 0.25%/0.05% eye drops
      - 1140881882  # timoptol 0.25% eye drops
      - 1140881890  # betoptic 0.5% eye drops
      - 1140882070  # eppy 1% eye drops
      - 1140882170  # simplene 0.5% eye drops
      - 1140883158  # isopto carbacol 3% eye drops
      - 1140883528  # epifrin 1% eye drops
      - 1140883530  # dipivefrine
      - 1140883566  # demecarium
      - 1140883574  # ecothiopate
      - 1140888548  # guanethidine eye drops
      - 1140909420  # phospholine iodide 0.03% eye drops
      - 1140921818  # iopidine ophthalmic 0.5% intra-ocular solution
      - 1140922714  # dorzolamide
      - 1140922718  # trusopt 2% ophthalmic solution
      - 1140927928  # pilogel 4% eye gel
      - 1141145646  # glau-opt 0.25% eye drops
      - 1141146188  # latanoprost
      - 1141146198  # xalatan 0.005% eye drops
      - 1141150750  # brimonidine tartrate
      - 1141150754  # alphagan 0.2% eye drops
      - 1141169516  # dorzolamide+timolol
      - 1141169520  # cosopt 2%/0.5% eye drops
      - 1141176284  # brinzolamide
      - 1141176288  # azopt 10mg/ml eye drops
      - 1141179734  # nyogel 0.1% liquid eye gel
      - 1141179914  # bimatoprost
      - 1141179920  # lumigan 0.3mg/ml eye drops
      - 1141184722  # latanoprost+timolol
      - 1141184726  # xalacom 0.005%/0.5% eye drops
      - 1141185316  # travoprost
      - 1141185326  # travatan 40micrograms/ml eye drops
  - route: laser or surgery
    field: 5326  # Surgery, on either eye or both
    codes: [2, 3, 4]
  - route: laser or surgery
    field: 5327  # Laser, on either eye or both
    codes: [2, 3, 4]
  - route: laser or surgery
    field: 20004  # Self-reported operation
    codes: [1436]
  - route: laser or surgery
    field: 41272  # OPCS-4
    prefixes: [C601, C605, C606, C611, C612, C613, C614, C615, C65]
