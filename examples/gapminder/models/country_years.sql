select
    country,
    year,
    "lifeExp" as life_expectancy,
    "gdpPercap" as income
from {{ source("gapminder") }}
