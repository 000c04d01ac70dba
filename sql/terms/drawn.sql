-- In: the source's rows. Out: the same, with `held` true for a share of them.
-- The draw depends on the group and the outcome alone, so models of one outcome hold out the same rows.
-- Rows with one outcome are numbered, so that identical rows are drawn independently. They are
-- interchangeable, so their order does not matter.
SELECT
    *,
    hash(
        {{ drawn | join(", ") }},
        row_number() OVER (PARTITION BY {{ drawn | join(", ") }} ORDER BY {{ (others or drawn) | join(", ") }})
    ) % 10000 < {{ (share * 10000) | round | int }} AS held
FROM (
{{ source }}
) AS undrawn
