models:
  - name: promotion
    description: What a promotion adds.
    config:
      materialized: regression
      meta:
        r2pipe: {y: units, x: [promo], categorical: [season]}
    columns:
      - name: r2
        data_tests: [not_null]
