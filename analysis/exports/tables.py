"""Every table that a study exports, by name."""

from analysis.exports import casebench, participations, payments, ratings, results

TABLES = (
    results.TABLES | ratings.TABLES | participations.TABLES | casebench.TABLES | payments.TABLES
)
# These hold nothing that could identify a worker. A table is private until it is named here.
FOR_PUBLISHING = {
    *("labels", "comparisons", "category-tests", "query-tests", "competence"),
    *("ratings", "casebench"),
}
