"""Dealing people to the test set and the folds, with relatives and shared images kept together."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from oculomics.cohort.folds import FOLDS, TEST
from oculomics.errors import BadInputError

SECOND_DEGREE, FIRST_DEGREE = 0.0884, 0.177
VARIANTS_FOR_SECOND_DEGREE = 20_000
LARGE_GROUP, LARGE_GROUP_SHARE = 50, 0.05
MIN_PER_FOLD = 2

# A fifth to the test set and 8% to each fold, ordered so that any short stretch is balanced too.
DEAL = np.insert(np.tile([0, 2, 4, 6, 8, 1, 3, 5, 7, 9], 2), range(0, 20, 4), TEST)


def kinship_threshold(variants: int) -> float:
    """Where inferred kinship joins two people. From few variants, noise reaches second degree."""
    return SECOND_DEGREE if variants >= VARIANTS_FOR_SECOND_DEGREE else FIRST_DEGREE


def find_groups(
    participant_ids: pd.Series, kinship: pd.DataFrame, shared: Iterable[tuple[pd.DataFrame, str]]
) -> np.ndarray:
    """Number the groups that close relatives form, with people who share a value of some column."""
    index = pd.Index(participant_ids)
    close = kinship[kinship["kinship"] >= SECOND_DEGREE]
    people = [index.get_indexer(pd.Index(close["participant_id"]))]
    hubs = [index.get_indexer(pd.Index(close["relative_id"]))]
    nodes = len(index)
    for table, column in shared:
        person = index.get_indexer(pd.Index(table["participant_id"]))
        hub, distinct = pd.factorize(table[column])
        known = (person >= 0) & (hub >= 0)
        people.append(person[known])
        hubs.append(hub[known] + nodes)
        nodes += len(distinct)
    edges = np.concatenate(people), np.concatenate(hubs)
    graph = coo_array((np.ones(len(edges[0])), edges), shape=(nodes, nodes))
    group: np.ndarray = connected_components(graph, directed=False)[1][: len(index)]
    sizes = np.bincount(group)
    if sizes.max() > max(LARGE_GROUP, LARGE_GROUP_SHARE * len(index)):
        raise BadInputError(
            f"{sizes.max():,} of {len(index):,} people form one group of relatives and shared "
            "images, which is too large to split around. Look for a placeholder family_id, "
            "a placeholder image, or kinship inferred from too few variants.",
            details="\n".join(participant_ids[group == sizes.argmax()]),
        )
    return group


def deal(
    people: pd.DataFrame, batches: Sequence[pd.DataFrame], rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.Series]:
    """The ledger's new rows, and everyone's fold.

    `people` has `participant_id`, `group` and `stratum`. The ledger's batches, oldest first, have
    `participant_id` and `fold`. Nobody in them moves, and newcomers join their group's oldest
    member. Where a group now spans folds, the people outside that member's fold get none (NaN).
    """
    ledger = pd.concat([people[["participant_id"]].iloc[:0].assign(fold=0), *batches])
    known = ledger.merge(people[["participant_id", "group"]])
    group_fold = known.groupby("group")["fold"].first()
    fresh = people[~people["group"].isin(group_fold.index)]
    groups = fresh.groupby("group")["stratum"].agg(["max", "size"])
    order = np.lexsort((rng.random(len(groups)), -groups["size"], -groups["max"]))
    slots = (rng.integers(len(DEAL)) + np.arange(len(groups))) % len(DEAL)
    dealt = pd.Series(DEAL[slots], index=groups.index[order])
    fold = people["group"].map(pd.concat([group_fold, dealt])).astype("int64")
    recorded = people["participant_id"].map(ledger.set_index("participant_id")["fold"])
    added = people[["participant_id"]].assign(fold=fold)[recorded.isna()]
    return added, fold.where(recorded.isna() | (recorded == fold))


def development_people(split: pd.DataFrame) -> pd.Series:
    """Everyone outside the test set."""
    return split["participant_id"][split["fold"] != TEST]


def reference_people(split: pd.DataFrame, limit: int, seed: int) -> pd.Series:
    """At most `limit` development people, no two from one group."""
    ids = split["participant_id"][(split["fold"] != TEST) & split["is_unrelated"]]
    return ids.sample(min(limit, len(ids)), random_state=seed).sort_index()


def shortage(fold: pd.Series, is_case: pd.Series | None) -> str | None:
    """Why these people cannot fill the folds and the test set, or None if they can."""
    kinds = (
        {"people": fold.notna()} if is_case is None else {"cases": is_case, "controls": ~is_case}
    )
    for name, members in kinds.items():
        counts = fold[members].value_counts().reindex([TEST, *range(FOLDS)], fill_value=0)
        if counts.min() < MIN_PER_FOLD:
            return (
                f"too few {name} for the folds: {members.sum():,} in all, where each of {FOLDS} "
                f"folds and the test set needs at least {MIN_PER_FOLD}"
            )
    return None
