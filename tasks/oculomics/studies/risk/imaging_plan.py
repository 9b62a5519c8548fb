"""The part of the `risk` study's graph that leads from decoded scans to imaging scores."""

from contextlib import nullcontext
from dataclasses import dataclass, field

from oculomics.imaging.options import Network
from oculomics.runtime.plan import Node, Plan, Ref, outputs_of
from oculomics.runtime.step import Step
from oculomics.studies.intake.plan import Intake
from oculomics.studies.intake.steps.pretrained import Pretrained
from oculomics.studies.intake.steps.publish import ReleaseName
from oculomics.studies.intake.steps.scans import DecodedScans
from oculomics.studies.risk.settings import Imaging, RiskStudy, Scoring, short_name
from oculomics.studies.risk.steps import architectures, fusion, imaging, maps

NETWORKS = 5
"""`cohort.folds.PAIRED`, which a plan cannot import without NumPy."""


@dataclass(frozen=True)
class FittedArm:
    """What a model version keeps of one architecture on one modality."""

    network: Network
    per_slice: bool
    weights: dict[str, Ref]
    aggregation: Ref


@dataclass
class ImagingPlan:
    """Adds the nodes, and gathers what the rest of the study reads of them."""

    plan: Plan
    study: RiskStudy
    intake: Intake
    predictors: dict[str, Ref] = field(default_factory=dict)
    details: dict[str, Ref] = field(default_factory=dict)
    slices: Ref | None = None
    each_ids: dict[str, Ref] = field(default_factory=dict)
    """By architecture."""
    choice: Ref | None = None
    """Among the architectures, if there are several."""
    maps: Ref | None = None
    arms: dict[str, dict[str, FittedArm]] = field(default_factory=dict)
    """By predictor, and then by architecture."""

    def add(self) -> None:
        """The IDS, and any fundus score."""
        study, intake = self.study, self.intake
        if study.imaging and intake.scans:
            with self.plan.group("imaging"):
                self._add_ids(study.imaging, intake.scans["scans"])
        if (options := study.fundus) and intake.photographs:
            with self.plan.group("fundus"):
                arm = _Arm(self, options, intake.photographs["scans"], options.network, "fundus")
                self.predictors["fundus"] = arm.fit(arm.prepare())["scores"]

    def _add_ids(self, options: Imaging, scans: Ref) -> None:
        """Every architecture is tried before any is trained, so a bad one stops the run early."""
        arms = {n.architecture: _Arm(self, options, scans, n, "ids") for n in options.networks}
        starts = {name: arm.prepare() for name, arm in arms.items()}
        fitted = {name: arm.fit(starts[name]) for name, arm in arms.items()}
        self.each_ids, each_slices = outputs_of(fitted, "scores"), outputs_of(fitted, "slices")
        ids, self.slices = (
            each[options.network.architecture] for each in (self.each_ids, each_slices)
        )
        if options.compare:
            chosen = self.plan.add(
                architectures.choose_architecture,
                cohort=self.intake.split["cohort"],
                validation={name: arm.score(validating=True) for name, arm in arms.items()},
                each_ids=self.each_ids,
                each_slices=each_slices,
            )
            ids, self.slices, self.choice = chosen["ids"], chosen["slices"], chosen["choice"]
        self.predictors["ids"] = ids
        if options.map_people:
            self.maps = self.plan.add(
                maps.draw_maps,
                **arms[options.network.architecture].data,
                ids=ids,
                slices=self.slices,
                weights={name: arm.weights for name, arm in arms.items()},
                choice=self.choice,
                release=ReleaseName(),
                networks={name: arm.network for name, arm in arms.items()},
                per_slice=options.per_slice,
                people=options.map_people,
                study=self.study.name,
            )["maps"]


class _Arm:
    """One architecture on one modality."""

    def __init__(
        self, owner: ImagingPlan, options: Scoring, scans: Ref, network: Network, name: str
    ) -> None:
        self.owner, self.options, self.network, self.name = owner, options, network, name
        cohort = owner.intake.split["cohort"]
        self.data = {"cohort": cohort, "scans": scans, "cache": DecodedScans(options.recipe)}
        self.weights: dict[str, Ref] = {}

    def prepare(self) -> Ref:
        pretrained, recipe = Pretrained(self.network.weights), self.options.recipe
        return self._add(
            imaging.prepare_network, pretrained=pretrained, network=self.network, recipe=recipe
        )["start"]

    def fit(self, start: Ref) -> Node:
        options, seed = self.options, self.owner.study.seed
        for model in range(NETWORKS):
            trained = self._add(
                imaging.train_network,
                at=f"fold{model}",
                **self.data,
                start=start,
                model=model,
                network=self.network,
                per_slice=options.per_slice,
                training=options.training,
                seed=seed,
            )
            self.weights[str(model)] = trained["weights"]
            title = f"{self.network.architecture}, on {options.modality}"
            self.owner.details[f"curve/{title}/{model}"] = trained["curve"]
        aggregated = self._add(
            fusion.aggregate_slices,
            cohort=self.data["cohort"],
            logits=self.score(validating=False),
            name=self.name,
            positions=tuple(options.recipe.positions),
            options=options.aggregation,
            seed=seed,
        )
        fitted = FittedArm(self.network, options.per_slice, self.weights, aggregated["models"])
        self.owner.arms.setdefault(self.name, {})[self.network.architecture] = fitted
        return aggregated

    def score(self, *, validating: bool) -> Ref:
        return self._add(
            imaging.score_scans,
            at="validation" if validating else None,
            **self.data | {"cache": imaging.ScoredScans(self.options.recipe)},
            weights=self.weights,
            network=self.network,
            per_slice=self.options.per_slice,
            batch_size=self.options.training.batch_size,
            validating=validating,
        )["logits"]

    def _add(self, step: Step, **arguments: object) -> Node:
        plan, is_main = self.owner.plan, self.network == self.options.network
        with nullcontext() if is_main else plan.group(short_name(self.network)):
            return plan.add(step, **arguments)
