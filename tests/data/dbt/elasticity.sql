{{ config(materialized="regression", grants={"select": ["public"]} if target.type == "postgres" else {}, meta={"r2pipe": {
    "y": "ln(units)",
    "x": ["ln(price)"],
    "by": var("by", ["store"]),
    "tests": [{"expect": "r2 > " ~ var("least_r2", 0.1)}, {"expect": "r2 > 0.999", "severity": "warn"}],
}}) }}

select * from {{ ref("recent_sales") }} -- A comment may end the model.
