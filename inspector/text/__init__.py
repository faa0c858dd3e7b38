"""From a user's text to tokens: prompts, subjects, prompt formats and sentences. Nothing here needs torch."""
