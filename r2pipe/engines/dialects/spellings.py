"""The pieces of translation that are written alike on PostgreSQL and Spark.

{0}, {1} and so on are the translated arguments, and {all} is the list of them. {double} and {text} are the
engine's names for those types, and {inf} and {nan} are those doubles.
"""

# The numbers that DuckDB reads from text. A larger exponent could overflow.
NUMBER_PATTERN = (
    r"^\s*[-+]?((\d+(_\d+)*\.?(\d+(_\d+)*)?|\.\d+(_\d+)*)(e[-+]?[0-2]?\d?\d)?|inf(inity)?|nan)\s*$"
)
# Unicode's spaces, which are what DuckDB trims.
SPACES = r"[ \u00a0\u1680\u2000-\u200a\u202f\u205f\u3000]+"

STANDARD = {
    "choice": "CASE WHEN {0} THEN {1} ELSE {2} END",
    "operation": "({0} {1} {2})",
    # Both engines take NaN to be equal to itself, and above infinity.
    "isfinite": "(abs({0}) < {inf})",
    "isinf": "(abs({0}) = {inf})",
    "isnan": "({0} = {nan})",
    "sign": "CASE WHEN {0} = 0 OR {0} = {nan} THEN 0 WHEN {0} > 0 THEN 1 WHEN {0} < 0 THEN -1 END",
    "ln": "CASE WHEN {0} > 0 THEN ln({0}) WHEN {0} = 0 THEN -{inf} WHEN {0} < 0 THEN {nan} END",
    "log10": "CASE WHEN {0} > 0 THEN log10({0}) WHEN {0} = 0 THEN -{inf} WHEN {0} < 0 THEN {nan} END",
    "sqrt": "CASE WHEN {0} < 0 THEN {nan} ELSE sqrt({0}) END",
    "sin": "CASE WHEN abs({0}) = {inf} THEN {nan} ELSE sin({0}) END",
    "cos": "CASE WHEN abs({0}) = {inf} THEN {nan} ELSE cos({0}) END",
    "round": "CASE WHEN NOT {2} THEN round(CAST({0} AS DECIMAL(38, 18)), {1}) "
    "WHEN abs({0}) < 1e150 THEN {3} ELSE {0} END",
    # Where {0} * {1} ends in .5 only by round-off, rounding it to {3} went a step too far. This is that step.
    # The round-off is found exactly, from the products of {0}'s upper bits, {2}, and of its lower ones.
    "false_tie": "CASE WHEN abs({3} - {0} * {1}) = 0.5 "
    "AND (({2} * {1} - {0} * {1}) + ({0} - {2}) * {1}) * {0} < 0 THEN sign({0}) ELSE 0 END",
    "upper_bits": "({0} * 134217729 - ({0} * 134217729 - {0}))",  # Veltkamp's split, by 2^27 + 1.
    "quotient": "CASE WHEN {2} THEN {3} ELSE CAST({0} AS {double}) / {1} END",
    "exact_integer": "CASE WHEN abs({0}) <= 9007199254740992 THEN {0} "
    "WHEN {0} IS NOT NULL THEN CAST({1} AS INTEGER) END",
    "if_in_range": "CASE WHEN {1} > -{2} - 0.5 AND {1} < {2} - 0.5 THEN {0} END",
    "as_text": "CASE WHEN {1} THEN CAST({2} AS {text}) ELSE {0} END",
    "joined": "({0} || {1})",
    "part": "CAST(EXTRACT({1} FROM {0}) AS INT)",
    "parts_between": "(({0} - {1}) * {4} + {2} - {3})",
}
