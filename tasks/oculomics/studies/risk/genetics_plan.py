"""The part of the `risk` study's graph that leads from genotypes to polygenic scores."""

from dataclasses import dataclass, field, replace

from oculomics.programs import PLINK2, REGENIE
from oculomics.runtime.plan import Node, Plan, Ref, outputs_of
from oculomics.runtime.step import Image, Step
from oculomics.studies.intake.plan import Intake
from oculomics.studies.intake.steps import association
from oculomics.studies.intake.steps.association import StudyFiles
from oculomics.studies.risk.features import IDS_PROXY
from oculomics.studies.risk.settings import Genetics, OutsideScore, RiskStudy
from oculomics.studies.risk.steps import genetics, outside
from oculomics.studies.risk.versions import layout

PROGRAMS = {"builtin": (), "plink2": (PLINK2,), "regenie": (PLINK2, REGENIE)}


def _with_engine(step: Step, engine: str) -> Step:
    image: Image = "regenie" if engine == "regenie" else step.image
    return replace(step, programs=PROGRAMS[engine], image=image)


@dataclass
class GeneticsPlan:
    """Adds the nodes, and gathers what the rest of the study reads of them."""

    plan: Plan
    study: RiskStudy
    options: Genetics
    intake: Intake
    predictors: dict[str, Ref] = field(default_factory=dict)
    details: dict[str, Ref] = field(default_factory=dict)
    notes: dict[str, Ref] = field(default_factory=dict)
    parts: dict[str, Ref] = field(default_factory=dict)
    """What a model version keeps, by its place there."""

    def add_inputs(self) -> None:
        """The variants, their LD, and the scores from outside files."""
        options, self.split = self.options, self.intake.split["split"]
        self.components = self.intake.components if options.adjust_ancestry else None
        if self.intake.ancestry:
            self.parts[layout.LOADINGS] = self.intake.ancestry["loadings"]
        chosen = self.plan.add(
            association.select_variants,
            genotypes=self.intake.genotypes,
            split=self.split,
            variant_list=StudyFiles((options.variant_list,) if options.variant_list else ()),
            panel_files=StudyFiles(options.ld.panel, are_genotypes=True),
        )
        self.selection, self.notes[chosen.id] = chosen["selection"], chosen["notes"]
        ld = self._by_chromosome(
            association.compute_ld,
            panel=chosen["panel"],
            split=self.split,
            components=self.intake.components,
            options=options.ld,
            seed=self.study.seed,
        )
        self.ld = outputs_of(ld, "ld")
        for name, score in options.scores.items():
            self._add_outside(name, score)

    def add_scores(self, ids: Ref | None) -> None:
        """The PRS and the IGSs, with one for the IDS if it is given."""
        measures = (*self.study.idps, *[IDS_PROXY] * bool(ids))
        self._add_scores(*self._add_gwas(ids), measures)

    def _by_chromosome(self, step: Step, **arguments: object) -> dict[str, Node]:
        """A node for each chromosome. A dict argument gives each one its own entry."""
        with self.plan.group(step.name):
            return {
                name: self.plan.add(
                    step,
                    at=f"chr{name}",
                    genotypes=genotypes,
                    selection=self.selection,
                    **{key: v[name] if isinstance(v, dict) else v for key, v in arguments.items()},
                )
                for name, genotypes in self.intake.genotypes.items()
            }

    def _keep(self, folder: str, weighed: dict[str, Node], scaled: Node) -> None:
        for name, node in weighed.items():
            self.parts[f"{folder}/{layout.WEIGHTS}/{name}"] = node["weights"]
        self.parts[f"{folder}/{layout.SCALERS}"] = scaled["scalers"]
        self.parts[f"{folder}/{layout.ADJUSTMENT}"] = scaled["adjustment"]

    def _add_outside(self, name: str, score: OutsideScore) -> None:
        shared = {"at": name, "genotypes": self.intake.genotypes, "split": self.split}
        fitted = None
        if score.sumstats:
            fitted = self.plan.add(
                outside.weigh_outside_gwas,
                **shared,
                selection=self.selection,
                ld=self.ld,
                files=StudyFiles(score.sumstats),
                n=score.n,
                options=replace(self.options.ldpred, model="auto"),
                seed=self.study.seed,
            )
        scored = self.plan.add(
            outside.score_outside,
            **shared,
            components=self.components,
            fitted=fitted and fitted["weights"],
            files=StudyFiles((score.weights,) if score.weights else ()),
            name=name,
            build=self.options.build,
        )
        self.predictors[name] = scored["scores"]
        self._keep(f"{layout.OUTSIDE}/{name}", {"": scored}, scored)
        self.notes |= {node.id: node["notes"] for node in (fitted, scored) if node}

    def _add_gwas(self, ids: Ref | None) -> tuple[Ref, dict[str, Node]]:
        options, first_step = self.options.gwas, None
        traits = self.plan.add(
            genetics.gather_traits,
            cohort=self.intake.split["cohort"],
            idps=self.intake.cohort["idps"],
            ids=ids,
            participants=self.intake.release["participants"],
            components=self.intake.components,
        )["traits"]
        if options.model == "two-step":
            first_step = self.plan.add(
                _with_engine(genetics.fit_background, options.engine),
                genotypes=self.intake.genotypes,
                selection=self.selection,
                traits=traits,
                options=options,
            )["background"]
        step = _with_engine(genetics.run_gwas, options.engine)
        return traits, self._by_chromosome(
            step, traits=traits, background=first_step, options=options
        )

    def _add_scores(self, traits: Ref, tests: dict[str, Node], measures: tuple[str, ...]) -> None:
        plan, genotypes, ldpred = self.plan, self.intake.genotypes, self.options.ldpred
        sumstats, means = outputs_of(tests, "sumstats"), outputs_of(tests, "mean_dosage")
        by_chromosome = {"genotypes": genotypes, "sumstats": sumstats, "ld": self.ld}
        summary = plan.add(
            genetics.summarise_gwas, **by_chromosome, selection=self.selection, idps=measures
        )
        # The auto model learns from the whole genome at once.
        groups = {f"chr{name}": [name] for name in genotypes}
        groups = {"genome": list(genotypes)} if ldpred.model == "auto" else groups
        with plan.group("fit_ldpred"):
            fits = {
                group: plan.add(
                    genetics.fit_ldpred,
                    at=group,
                    **{
                        key: {name: refs[name] for name in names}
                        for key, refs in (by_chromosome | {"mean_dosage": means}).items()
                    },
                    selection=self.selection,
                    priors=summary["priors"],
                    split=self.split,
                    options=ldpred,
                    seed=self.study.seed,
                )
                for group, names in groups.items()
            }
        chosen = plan.add(genetics.choose_p, trials=outputs_of(fits, "trials"), traits=traits)
        parts = self._by_chromosome(
            genetics.score_genotypes,
            mean_dosage=means,
            candidates={n: fits[group]["candidates"] for group in groups for n in groups[group]},
            chosen=chosen["chosen"],
            split=self.split,
        )
        scores = plan.add(
            genetics.total_scores,
            parts=outputs_of(parts, "part"),
            split=self.split,
            components=self.components,
            idps=self.study.idps,
            has_ids=self.options.ids_igs,
        )
        self._keep(layout.GENETICS, {f"chr{name}": node for name, node in parts.items()}, scores)
        wanted = {"prs": True, "igs": self.study.idps, IDS_PROXY: self.options.ids_igs}
        self.predictors |= {name: scores[name] for name in wanted if wanted[name]}
        self.details = {name: summary[name] for name in ("heritability", "manhattan", "qq")}
        self.details["ldpred"] = chosen["chosen"]
