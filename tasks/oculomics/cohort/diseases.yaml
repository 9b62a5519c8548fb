# Diseases by their first-occurrence fields, keyed by ICD-10 code. The published lists were not
# available, so these are model-selected candidates and need a clinician's review.
eye:
  H25: {name: "senile cataract", fields: [131164]}
  H26: {name: "other cataract", fields: [131166]}
  H27: {name: "other disorders of lens", fields: [131168]}
  H28: {name: "cataract and other disorders of lens in diseases classified elsewhere", fields: [131170]}
  H30: {name: "chorioretinal inflammation", fields: [131172]}
  H31: {name: "other disorders of choroid", fields: [131174]}
  H32: {name: "chorioretinal disorders in diseases classified elsewhere", fields: [131176]}
  H33: {name: "retinal detachments and breaks", fields: [131178]}
  H34: {name: "retinal vascular occlusions", fields: [131180]}
  H35: {name: "other retinal disorders", fields: [131182]}
  H36: {name: "retinal disorders in diseases classified elsewhere", fields: [131184]}
  H40: {name: "glaucoma", fields: [131186]}
  H42: {name: "glaucoma in diseases classified elsewhere", fields: [131188]}
  H43: {name: "disorders of vitreous body", fields: [131190]}
  H44: {name: "disorders of globe", fields: [131192]}
  H45: {name: "disorders of vitreous body and globe in diseases classified elsewhere", fields: [131194]}
  H46: {name: "optic neuritis", fields: [131196]}
  H47: {name: "other disorders of optic [2nd] nerve and visual pathways", fields: [131198]}
  H48: {name: "disorders of optic [2nd] nerve and visual pathways in diseases classified elsewhere", fields: [131200]}
neurodegenerative:
  G30: {name: "alzheimer's disease", fields: [130836, 131036]}
  F01: {name: "vascular dementia", fields: [130838]}
  F02: {name: "dementia in other diseases classified elsewhere", fields: [130840]}
  F03: {name: "unspecified dementia", fields: [130842]}
  G10: {name: "huntington's disease", fields: [131012]}
  G12: {name: "spinal muscular atrophy and related syndromes", fields: [131016]}
  G20: {name: "parkinson's disease", fields: [131022]}
  G23: {name: "other degenerative diseases of basal ganglia", fields: [131028]}
  G31: {name: "other degenerative diseases of nervous system, not elsewhere classified", fields: [131038]}
  G35: {name: "multiple sclerosis", fields: [131042]}
cardiovascular:
  I10: {name: "essential (primary) hypertension", fields: [131286]}
  I20: {name: "angina pectoris", fields: [131296]}
  I21: {name: "acute myocardial infarction", fields: [131298]}
  I25: {name: "chronic ischaemic heart disease", fields: [131306]}
  I26: {name: "pulmonary embolism", fields: [131308]}
  I35: {name: "nonrheumatic aortic valve disorders", fields: [131324]}
  I42: {name: "cardiomyopathy", fields: [131338]}
  I48: {name: "atrial fibrillation and flutter", fields: [131350]}
  I50: {name: "heart failure", fields: [131354]}
  I60: {name: "subarachnoid haemorrhage", fields: [131360]}
  I61: {name: "intracerebral haemorrhage", fields: [131362]}
  I63: {name: "cerebral infarction", fields: [131366]}
  I64: {name: "stroke, not specified as haemorrhage or infarction", fields: [131368]}
  I70: {name: "atherosclerosis", fields: [131380]}
  I71: {name: "aortic aneurysm and dissection", fields: [131382]}
  I73: {name: "other peripheral vascular diseases", fields: [131386]}
