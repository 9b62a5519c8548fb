"""A few sentences about a release, for alerts, which leave the secure environment."""

from psycopg2.extensions import connection as Connection

from oculomics.cohort.sentences import screened
from oculomics.cohort.small_counts import MIN_PEOPLE, in_words

THIS_RELEASE = "study = %s AND release_id = %s"


def figures(connection: Connection, study: str, release_id: str) -> list[str]:
    """Each population's headline AUC or each modality's hits, and then the warnings."""
    with connection, connection.cursor() as cursor:
        cursor.execute(
            f"""SELECT DISTINCT ON (population) population, features, value, ci_low, ci_high, n
            FROM reporting.model_metrics_history
            JOIN reporting.shap_shares_history USING (study, release_id, population, features)
            WHERE {THIS_RELEASE} AND (learner, split, metric) = ('xgboost', 'test', 'auc')
                AND value + ci_low + ci_high IS NOT NULL AND least(n_cases, n - n_cases) >= %s
            ORDER BY population""",
            [study, release_id, MIN_PEOPLE],
        )
        lines = [
            f"Test AUC {auc:.3f} ({low:.2f}-{high:.2f}) in {in_words(n)} people, "
            f"{population.replace('_', ' ')}: {features}"
            for population, features, auc, low, high, n in cursor
        ]
        cursor.execute(
            f"""SELECT modality, count(*) FILTER (WHERE is_hit), count(*)
            FROM reporting.associations_history WHERE {THIS_RELEASE} AND status = 'ok'
            GROUP BY 1 ORDER BY 1""",
            [study, release_id],
        )
        lines += [f"{name} embeddings: {hits:,} hits in {n:,} tests" for name, hits, n in cursor]
        cursor.execute(
            f"SELECT message FROM reporting.warnings_history WHERE {THIS_RELEASE} "
            "ORDER BY position",
            [study, release_id],
        )
        return lines + [f"Warning: {screened(message)}" for (message,) in cursor]


def drift(connection: Connection, study: str, release_id: str) -> list[str]:
    """Each change since the previous release that is over its limit."""
    with connection, connection.cursor() as cursor:
        cursor.execute(
            f"SELECT message FROM reporting.validation_results WHERE {THIS_RELEASE} "
            "AND kind = 'drift' AND NOT passed ORDER BY message",
            [study, release_id],
        )
        return [screened(message) for (message,) in cursor]
