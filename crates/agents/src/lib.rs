//! Coding agents over the Agent Client Protocol, and what sets each one apart.
