"""Model requests through LiteLLM: dialects, retries and cost."""
