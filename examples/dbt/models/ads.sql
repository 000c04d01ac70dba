{{ config(materialized="regression", meta={"r2pipe": {
    "y": "orders",
    "x": ["spend"],
    "time": "week",
    "tests": [{"expect": "r2 > 0.5"}],
}}) }}

select * from {{ ref("weekly_ads") }}
