database: warehouse.duckdb

vars:
  income_change: 0.2

sources:
  gapminder:
    path: data/gapminder.csv
    schema: contracts:Gapminder

regressions:
  longevity:
    from: country_years
    y: life_expectancy
    x: ln(income)
    by: country
    time: year
    tests:
      - min_fitted_share: 0.95
      - {table: summary, expect: n_dropped = 0, severity: warn}

predictions:
  longevity_scenarios:
    regression: longevity
    from: scenarios
    tests:
      - max_refused_share: 0.6
