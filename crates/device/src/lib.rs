//! The daemon on a paired computer: link, journal, policy and the tools that run there.
