ads:
  target: duckdb
  outputs:
    duckdb:
      type: duckdb
      path: ads.duckdb
      schema: "{{ env_var('ADS_SCHEMA', 'analytics') }}"
      threads: 4
      plugins: [{module: r2pipe.dbt}]
    postgres:
      type: postgres
      host: "{{ env_var('PGHOST') }}"
      port: "{{ env_var('PGPORT', 5432) | as_number }}"
      user: "{{ env_var('PGUSER') }}"
      password: "{{ env_var('PGPASSWORD') }}"
      dbname: "{{ env_var('PGDATABASE') }}"
      schema: "{{ env_var('ADS_SCHEMA', 'analytics') }}"
      threads: 4
