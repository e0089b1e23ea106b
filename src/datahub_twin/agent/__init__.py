"""Twin's own MCP server, through which an agent asks what a change would break."""
