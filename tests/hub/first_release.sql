BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE edges (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	site TEXT NOT NULL, 
	credential_hash TEXT NOT NULL, 
	revoked BOOLEAN NOT NULL, 
	enrolled DOUBLE NOT NULL, 
	seen DOUBLE NOT NULL, 
	base TEXT NOT NULL, 
	heartbeat JSON NOT NULL, 
	pinned INTEGER, 
	PRIMARY KEY (id), 
	FOREIGN KEY(pinned) REFERENCES versions (id), 
	CONSTRAINT uq_edges_credential_hash UNIQUE (credential_hash)
);
INSERT INTO "edges" VALUES('07130621f5f5','edge','yard','9ce9bfbf2b056cdccf3a6db312a1f9027f3311c96aab9fc35ee6d98b0967f044',0,1.79889125659534263607e+09,1.79889125670351290699e+09,'fast','{"base": "fast", "model": "dd705fa75359272c46bccb64bbda8c2135e2748934e774b742ae4f91a3f736d5", "release": 1, "failures": [], "cameras": [{"name": "gate", "online": true, "fps": 0.0, "rain": 0.0, "frames": 0, "dropped": 0, "uploading": false, "error": ""}], "outbox": 0, "bytes_sent": 0, "bytes_streamed": 0, "error": ""}',NULL);
CREATE TABLE facts (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "facts" VALUES('id','hub-8f4f50c7');
INSERT INTO "facts" VALUES('public key','8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5c');
CREATE TABLE jobs (
	id INTEGER NOT NULL, 
	site TEXT, 
	base TEXT NOT NULL, 
	state TEXT NOT NULL, 
	newest_sample INTEGER NOT NULL, 
	task JSON NOT NULL, 
	worker TEXT NOT NULL, 
	lease_until DOUBLE NOT NULL, 
	attempts INTEGER NOT NULL, 
	progress DOUBLE NOT NULL, 
	detail TEXT NOT NULL, 
	version_id INTEGER, 
	created DOUBLE NOT NULL, 
	finished DOUBLE, 
	PRIMARY KEY (id), 
	FOREIGN KEY(version_id) REFERENCES versions (id)
);
INSERT INTO "jobs" VALUES(1,'yard','fast','passed',2,'{"job": 1, "pooled": false, "parent": {"model": "6b7ff3d84a0147156cc9ade644bcb92c23ca56be91eae696ecf89c4ccac92320", "checkpoint": "65e5d91b07f3489dffa74b579292466841d1e55b5065e6d5cd9f85b4418dfca4"}, "parent_id": 1, "general": {"model": "6b7ff3d84a0147156cc9ade644bcb92c23ca56be91eae696ecf89c4ccac92320", "checkpoint": "65e5d91b07f3489dffa74b579292466841d1e55b5065e6d5cd9f85b4418dfca4"}, "sites": [{"name": "yard", "samples": [1, 2], "running": {"model": "6b7ff3d84a0147156cc9ade644bcb92c23ca56be91eae696ecf89c4ccac92320", "checkpoint": "65e5d91b07f3489dffa74b579292466841d1e55b5065e6d5cd9f85b4418dfca4"}}], "steps": 3000, "minutes": 6.0, "lease_seconds": 60.0}','worker',1.79889131666143751138e+09,1,1.0,'',2,1.79889125664865016937e+09,1.7988912566743040085e+09);
CREATE TABLE offers (
	edge TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	version_id INTEGER NOT NULL, 
	failure TEXT, 
	barred BOOLEAN NOT NULL, 
	created DOUBLE NOT NULL, 
	PRIMARY KEY (edge, number), 
	FOREIGN KEY(edge) REFERENCES edges (id), 
	FOREIGN KEY(version_id) REFERENCES versions (id)
);
INSERT INTO "offers" VALUES('07130621f5f5',1,2,NULL,0,1.79889125669322395327e+09);
CREATE TABLE rollouts (
	id INTEGER NOT NULL, 
	version_id INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	canary TEXT, 
	healthy_since DOUBLE, 
	detail TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(canary) REFERENCES edges (id), 
	FOREIGN KEY(version_id) REFERENCES versions (id)
);
INSERT INTO "rollouts" VALUES(1,2,'canary','07130621f5f5',1.79889125670351290699e+09,'',1.79889125667548942571e+09);
CREATE TABLE samples (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	edge TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	site TEXT NOT NULL, 
	camera TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	frames INTEGER NOT NULL, 
	size INTEGER NOT NULL, 
	taken DOUBLE NOT NULL, 
	received DOUBLE NOT NULL, 
	FOREIGN KEY(edge) REFERENCES edges (id), 
	CONSTRAINT uq_samples_edge UNIQUE (edge, digest)
);
INSERT INTO "samples" VALUES(1,'07130621f5f5','dc9687e18ef3b1859ed3435bc42b7f9d6ddf9f421f5bad9dbd98df7d84b388b3','yard','gate','rain','new scene',2,5871,1700000000.0,1.79889125662695765497e+09);
INSERT INTO "samples" VALUES(2,'07130621f5f5','3a72722cc93902ceb4cac7dc589dd8ee7f8c62eef3ffb64dd9613449b396b8d0','yard','gate','rain','new scene',2,6417,1700000001.0,1.79889125663556575769e+09);
CREATE TABLE secrets (
	hash TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	label TEXT NOT NULL, 
	expires DOUBLE, 
	PRIMARY KEY (hash)
);
INSERT INTO "secrets" VALUES('bea087bd0945e5a638db4f1a332e0901fa5ee6e1ee3ff8cbe88ef037394df749','worker','worker',NULL);
CREATE TABLE versions (
	id INTEGER NOT NULL, 
	base TEXT NOT NULL, 
	parent INTEGER, 
	origin TEXT NOT NULL, 
	site TEXT, 
	digest TEXT NOT NULL, 
	size INTEGER NOT NULL, 
	checkpoint TEXT, 
	verdict JSON NOT NULL, 
	created DOUBLE NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(parent) REFERENCES versions (id)
);
INSERT INTO "versions" VALUES(1,'fast',NULL,'shipped',NULL,'6b7ff3d84a0147156cc9ade644bcb92c23ca56be91eae696ecf89c4ccac92320',873581,'65e5d91b07f3489dffa74b579292466841d1e55b5065e6d5cd9f85b4418dfca4','{}',1.79889125664585518837e+09);
INSERT INTO "versions" VALUES(2,'fast',1,'trained','yard','dd705fa75359272c46bccb64bbda8c2135e2748934e774b742ae4f91a3f736d5',18,'dd705fa75359272c46bccb64bbda8c2135e2748934e774b742ae4f91a3f736d5','{"checks": [{"name": "Later frames", "value": 1.0, "limit": 0.05, "unit": "dB", "detail": "35.00 to 36.00 dB"}, {"name": "Graph", "value": 1.0, "limit": 1.0, "unit": "", "detail": "the same"}], "spared": []}',1.79889125667295908927e+09);
CREATE INDEX ix_versions_digest ON versions (digest);
CREATE INDEX ix_edges_site ON edges (site);
CREATE INDEX ix_samples_received ON samples (received);
CREATE INDEX ix_samples_site ON samples (site);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('samples',2);
COMMIT;
