-- A version 1 results database. It must open in every later release: never regenerate it.
BEGIN TRANSACTION;
CREATE TABLE adaptations (model TEXT PRIMARY KEY, base TEXT NOT NULL);
INSERT INTO "adaptations" VALUES('tiny-gpt2-0','base');
CREATE TABLE datasets (digest TEXT PRIMARY KEY, examples TEXT NOT NULL);
INSERT INTO "datasets" VALUES('d6648651338770bce415e82cb4ae4b83f45246ce5494c4c23d7163ff032a0356','{}');
INSERT INTO "datasets" VALUES('d53c0279ef9f79a8c112f4166ceb26d73b592183f74c2db119e3173866d0b45d','{"": ["Question: What is the capital of France?\nAnswer: Paris\n\n"]}');
CREATE TABLE items (
    dataset TEXT, position INTEGER, key TEXT, context TEXT, choices TEXT, answer INTEGER, subject TEXT, preamble TEXT,
    PRIMARY KEY (dataset, position)
);
INSERT INTO "items" VALUES('d6648651338770bce415e82cb4ae4b83f45246ce5494c4c23d7163ff032a0356',0,'0','','["Rome is old."]',0,'','');
INSERT INTO "items" VALUES('d53c0279ef9f79a8c112f4166ceb26d73b592183f74c2db119e3173866d0b45d',0,'1','Question: Which gas do humans need to breathe to survive?
Answer:','["helium", "nitrogen", "neon", "oxygen"]',3,'science','');
INSERT INTO "items" VALUES('d53c0279ef9f79a8c112f4166ceb26d73b592183f74c2db119e3173866d0b45d',1,'2','Question: Which animal barks?
Answer:','["duck", "cat", "horse", "dog"]',3,'nature','');
CREATE TABLE runs (key TEXT PRIMARY KEY, dataset TEXT NOT NULL, description TEXT NOT NULL);
INSERT INTO "runs" VALUES('be136ae79fcb1f33fbae82d8','d6648651338770bce415e82cb4ae4b83f45246ce5494c4c23d7163ff032a0356','{"contestant": {"name": "tiny-gpt2-0", "identity": "7347336833f9dc226b28e7226c0e6eaa", "precision": "fp32", "edits": [], "edit_digests": []}, "selection": {"task": "perplexity", "paths": [], "text": "Rome is old.", "language": null, "shots": 0, "limit": null, "sample": null, "seed": 1, "split": "auto", "stride": null}, "about": {"task": "perplexity", "family": "Sentences", "kind": "sentences", "language": "en", "source": "\u201cRome is old.\u201d", "alignment": "d0bca111f8628137", "content": "d6648651338770bc", "starter": false, "shots": 0, "skipped": 0, "held_out": 0}, "data_digest": "d6648651338770bce415e82cb4ae4b83f45246ce5494c4c23d7163ff032a0356", "protocol": {"version": 1, "context": 160, "start_id": 0, "adds_start": false}, "environment": {"date": "2027-01-02 10:29 +0000", "device": "CPU", "torch": "2.13.0+cpu", "transformers": "5.27.1", "lm-inspector": "0.1.0"}, "started": "2027-01-02T10:29:18.060+00:00"}');
INSERT INTO "runs" VALUES('61775fd18a93c44161e92b62','d53c0279ef9f79a8c112f4166ceb26d73b592183f74c2db119e3173866d0b45d','{"contestant": {"name": "tiny-gpt2-0", "identity": "7347336833f9dc226b28e7226c0e6eaa", "precision": "fp32", "edits": [], "edit_digests": []}, "selection": {"task": "choices", "paths": [], "text": null, "language": null, "shots": 1, "limit": 2, "sample": null, "seed": 1, "split": "auto", "stride": null}, "about": {"task": "choices", "family": "Questions", "kind": "questions", "language": "en", "source": "", "alignment": "d46059b25a4b5b5d", "content": "645e28b3cf9e4f70", "starter": true, "shots": 1, "skipped": 0, "held_out": 1}, "data_digest": "d53c0279ef9f79a8c112f4166ceb26d73b592183f74c2db119e3173866d0b45d", "protocol": {"version": 1, "context": 160, "start_id": 0, "adds_start": false}, "environment": {"date": "2027-01-02 10:29 +0000", "device": "CPU", "torch": "2.13.0+cpu", "transformers": "5.27.1", "lm-inspector": "0.1.0"}, "started": "2027-01-02T10:29:18.127+00:00"}');
CREATE TABLE scores (
    run TEXT REFERENCES runs ON DELETE CASCADE, position INTEGER, log_likelihoods TEXT, tokens INTEGER, shots INTEGER,
    cut INTEGER, pieces TEXT, PRIMARY KEY (run, position)
);
INSERT INTO "scores" VALUES('be136ae79fcb1f33fbae82d8',0,'[-36.447458267211914]',5,0,0,'[["Ro", -5.384], ["me", -6.75], [" is", -6.775], [" old", -7.164], [".", -10.375]]');
INSERT INTO "scores" VALUES('61775fd18a93c44161e92b62',0,'[-31.10933017730713, -47.09218072891235, -31.308783054351807, -39.60140419006348]',5,1,0,'[]');
INSERT INTO "scores" VALUES('61775fd18a93c44161e92b62',1,'[-33.97243070602417, -15.295663356781006, -25.60600471496582, -31.60855722427368]',4,1,0,'[]');
COMMIT;
PRAGMA user_version = 1;
