//! Clients for local model servers: LM Studio, Ollama and llama-server.
