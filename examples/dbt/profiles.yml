ads:
  target: dev
  outputs:
    dev:
      type: duckdb
      path: ads.duckdb
