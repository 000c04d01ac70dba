select min(estimate) as estimate from {{ ref("slopes") }}
