"""The task kind `dbt`. `reading/` turns a dbt project into nodes, and `running/` builds one of them."""
