PRAGMA user_version = 1;
CREATE TABLE journal (id BLOB NOT NULL, device BLOB NOT NULL);
INSERT INTO journal VALUES (X'01a2d726a8007565bf814dccb898f0a4', X'01a2d726a74072c18f626b994ff03afe');
CREATE TABLE tasks (
        mark         INTEGER PRIMARY KEY,
        id           BLOB NOT NULL UNIQUE,
        keep_until   INTEGER NOT NULL,           -- by the gateway's clock
        acknowledged INTEGER NOT NULL DEFAULT 0, -- the last report that the gateway committed
        settled      INTEGER NOT NULL DEFAULT 0  -- that report was its last
    );
INSERT INTO tasks VALUES (1, X'01a2d726a84376ea839df558b5580026', 1798909564611, 1, 1);
INSERT INTO tasks VALUES (2, X'01a2d726a874757eb37b69352e09df40', 1798909564666, 2, 1);
INSERT INTO tasks VALUES (3, X'01a2d726a90a742bb924f764b0deaa7c', 1798909564810, 3, 1);
INSERT INTO tasks VALUES (4, X'01a2d726a993775e843f163d994bdd9e', 1798909564947, 3, 1);
INSERT INTO tasks VALUES (5, X'01a2d726aa01729cb9e94a381d5451bc', 1798909565058, 3, 1);
INSERT INTO tasks VALUES (6, X'01a2d726aaae74c7a212a8f27d74baa7', 1798909565230, 3, 1);
INSERT INTO tasks VALUES (7, X'01a2d726ab1e7349a8b2f2bd8934ebd3', 1798909565342, 3, 1);
INSERT INTO tasks VALUES (8, X'01a2d726ab8c71008bfc0935165d89a3', 1798909565452, 3, 1);
INSERT INTO tasks VALUES (9, X'01a2d726ac1474539550363e2847b182', 1798909565588, 1, 1);
INSERT INTO tasks VALUES (10, X'01a2d726ac2072ef8a70d1ad40c1eff3', 1798909565600, 1, 1);
INSERT INTO tasks VALUES (11, X'01a2d726ac3276399360065b897c4d01', 1798909565618, 1, 1);
INSERT INTO tasks VALUES (12, X'01a2d726ac3a707bb6bbfd8d53c7353c', 1798909565626, 1, 1);
INSERT INTO tasks VALUES (13, X'01a2d726ac41702fbc6e878ff27411b2', 1798909565633, 1, 1);
INSERT INTO tasks VALUES (14, X'01a2d726ac4d7359907868a2d20de10a', 1798909565645, 2, 1);
INSERT INTO tasks VALUES (15, X'01a2d726ac9673cf87afe37bd463af14', 1798909565718, 1, 1);
INSERT INTO tasks VALUES (16, X'01a2d726acab77708cb444d69c400fb2', 1798909565739, 1, 0);
INSERT INTO tasks VALUES (17, X'01a2d726ad157193aaa740df7198ea02', 1798909565845, 0, 0);
CREATE TABLE reports (mark INTEGER, seq INTEGER, is_last INTEGER NOT NULL, frame BLOB NOT NULL, PRIMARY KEY (mark, seq));
INSERT INTO reports VALUES (17, 1, 1, CAST('{"report":{"task_id":"01a2d726-ad15-7193-aaa7-40df7198ea02","seq":1,"mark":17,"status":"completed","position":0,"output":"A picture ✓","details":{"image_content":[{"mime_type":"image/png","data":"iVBORw0KGgoAAAANSUhEUg=="}]}}}' AS BLOB));
INSERT INTO reports VALUES (16, 2, 0, CAST('{"report":{"task_id":"01a2d726-acab-7770-8cb4-44d69c400fb2","seq":2,"mark":16,"status":"running","position":0,"notes":[{"title":"Allowed: Run without a sandbox: echo unheard >>once; until [ -e ../signals/go ]; do sleep 0.05; done; echo unheard ✓"}]}}' AS BLOB));
INSERT INTO reports VALUES (16, 3, 1, CAST('{"report":{"task_id":"01a2d726-acab-7770-8cb4-44d69c400fb2","seq":3,"mark":16,"status":"completed","position":0,"output":"unheard ✓\n","details":{"sandboxed":false,"exit_code":0}}}' AS BLOB));
CREATE TABLE records (collection TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (collection, key));
INSERT INTO records VALUES ('agent peers', '01a2d726-a83e-7125-a864-e9761a324729', '{"agent":"scripted","workspace":"/tmp/longarm-b3xuP2/project","model":"large","read_only":false,"conversation":"8befadd2-5830-47d9-80c0-7701919ae98e"}');
INSERT INTO records VALUES ('agent peers', '01a2d726-ac1f-7409-ac35-376f3abc9a51', '{"agent":"scripted","workspace":"/tmp/longarm-b3xuP2/project","model":null,"read_only":true,"conversation":"d18a26fe-9993-4cad-9eea-4cacf14dd8da"}');
