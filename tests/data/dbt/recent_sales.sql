{{ config(materialized="ephemeral") }}

select * from {{ ref("sales") }} where store < {{ var("stores", 3) }}
