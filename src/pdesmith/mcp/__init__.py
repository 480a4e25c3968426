"""The MCP server: the four jobs, their judges and the analyst's experiments, as tools."""
