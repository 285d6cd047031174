-- What each table, view and column holds.
-- table_name: The table or view
-- column_name: The column, or null in the row about the whole table
-- data_type: The column's SQL type
-- description: What it holds
SELECT table_name, column_name, data_type, description FROM (
    SELECT view_name AS table_name, NULL AS column_name, NULL AS data_type, comment AS description, 0 AS position
    FROM duckdb_views() WHERE NOT internal AND schema_name = 'main'
    UNION ALL
    SELECT table_name, column_name, data_type, comment, column_index
    FROM duckdb_columns() WHERE NOT internal AND schema_name = 'main'
)
ORDER BY table_name, position
