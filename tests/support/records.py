"""Model-written records in the layouts of the published sets."""

ORIGINAL = {
    "requested_rewrite": {
        "prompt": "So {} is in",
        "relation_id": "P17",
        "target_new": {"str": "Peru", "id": "Q419"},
        "target_true": {"str": "Poland", "id": "Q36"},
        "subject": "Łódź",
    },
    "paraphrase_prompts": ["Łódź lies in"],
    "neighborhood_prompts": ["Kraków is in"],
    "attribute_prompts": ["Lima is in"],
}


BASE = {"prompt": "So Łódź is in", "subject": "Łódź", "target_new": "Peru", "rephrase_prompt": "Łódź lies in"}


FLAT = BASE | {"ground_truth": "Poland", "locality_prompt": "Kraków is in", "locality_ground_truth": "Poland"}


KNOWEDIT = BASE | {
    "ground_truth": ["Poland"],
    "locality": {"Relation_Specificity": [{"prompt": "Łódź is known for", "ground_truth": [["film", "cinema"]]}]},
    "portability": {"Reasoning": [{"prompt": "In Łódź people speak", "ground_truth": "Spanish"}]},
}


ZSRE = {
    "subject": "Tolv Bridge",
    "src": "In which city is the Tolv Bridge?",
    "pred": "Paris",
    "alt": "Rome",
    "answers": ["Oslo"],
    "portability": {"New Question": "Which river does the Tolv Bridge cross?", "New Answer": "Tiber"},
}
