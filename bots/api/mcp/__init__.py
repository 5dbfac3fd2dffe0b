"""The MCP server. Its SDK is slow to import, so this is imported only to serve it."""
