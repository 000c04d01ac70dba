name: r2pipe
version: "0.2.0"
require-dbt-version: ">=1.11.0"
