"""Starts DataHub's MCP server with one pure function of the SDK memoised, unless `catalog.fast_mcp` is off.

The SDK parses and reprints the same 43 KB of GraphQL for each request, which is most of the server's time.
"""

import functools
import runpy
from contextlib import suppress

if __name__ == "__main__":
    # An SDK without that function has no such cost.
    with suppress(ImportError, AttributeError):
        from datahub.utilities import graphql_query_adapter as adapter

        adapter.minify_graphql_query = functools.lru_cache(maxsize=64)(adapter.minify_graphql_query)
    runpy.run_module("mcp_server_datahub", run_name="__main__")
