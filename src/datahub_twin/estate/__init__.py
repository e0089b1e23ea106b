"""The graph that the catalog claims. Reading it through MCP is the only door in from DataHub.

The MCP server is made for language models, and drops much in silence. Each loss is lifted, warned of, or fails the
read. Searches are paged by URN, without the default view, and held against their total. Lineage and schemas come from
the stored aspects, since its tools cache, cap and re-sort them. SQL that is still cut off after its limit was raised
fails the read, and aspects that were dropped from a large answer are asked for again.

These facts do not come through MCP, but from `direct.py`:

- The server's version, and whether it takes the token: the MCP server's own errors name no cause.
- A dataset's siblings and platform instance: the tool that reads by URN refuses these aspects. Whether the dataset is
  soft-deleted comes with them, since search lags and that tool takes only eight aspects a call.
- An aspect over 12,000 characters, such as a wide schema or more than about 25 column edges: MCP cuts it off.
- Query counts: MCP gives none on open-source DataHub.
- The dataset that an assertion tests: MCP leaves it out for dbt's tests, and so does the search index before 1.7.
- Older versions of a model or a dataset: search shows only the latest, and the one in production is often older.
- The columns that a chart, a dashboard or a job reads: MCP shows them only through cached lineage, if at all.
- ML entities; see `ml.py`.
- An entity whose URN holds an unescaped comma or bracket: the MCP server refuses the URN.
"""
