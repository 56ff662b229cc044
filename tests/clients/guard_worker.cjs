// guard_worker.py's twin, with the guide's guard for Node, on one Redis server and MySQL.
const { createInterface } = require("node:readline");
const { setTimeout: sleep } = require("node:timers/promises");
const mysql = require("mysql2/promise");
const { createClient } = require("redis");
const makeGuard = require("../../docs/recipes/database_guard.cjs");

const [, address, url, table, every, grace] = process.argv.slice(2);
let scans = 0;

async function* batches() {
  scans++;
  const connection = await mysql.createConnection(url);
  try {
    const [rows] = await connection.query(`SELECT k FROM ${table} WHERE k IS NOT NULL`);
    while (rows.length) yield rows.splice(0, 1000).map((row) => row.k);
  } finally {
    await connection.end();
  }
}

async function main() {
  const redis = await createClient({ url: `redis://${address}` }).on("error", () => {}).connect();
  const database = await mysql.createConnection(url);
  const guard = makeGuard(redis, table, batches, { capacity: 100_000, every, grace });
  const steps = {
    async get(key) {
      let outcome = "skipped";
      await guard.get(key, async () => {
        const [[row]] = await database.query(`SELECT 1 FROM ${table} WHERE k = ?`, [key]);
        outcome = row ? "found" : "none";
        return row;
      });
      return outcome;
    },
    async write(seconds, key, statement) {
      await database.beginTransaction();
      await database.query(statement);
      const commit = () => sleep(seconds * 1000).then(() => database.commit());
      return guard.adding(key, commit).then(() => "ok", () => database.rollback().then(() => "failed"));
    },
    scans: () => scans,
  };
  console.log("ready");
  for await (const line of createInterface(process.stdin)) {
    const [step, ...words] = line.split("\t");
    console.log(String(await steps[step](...words)));
  }
  process.exit();
}

main();
