name: r2pipe
version: "0.1.0"
require-dbt-version: ">=1.11.0"
