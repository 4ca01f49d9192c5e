//! The MCP gateway: accounts, devices, the task ledger and the console.
