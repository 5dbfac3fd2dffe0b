"""Tools: the file tools and MCP servers, behind one `Toolbox`."""
