-- depends_on: {{ ref("ads_fit") }}
{{ config(materialized="table") }}

with planned as (select * from {{ ref("planned_ads") }})

select week, spend, pred as orders, pred_status, pred_reason
from ads_predict('planned')
