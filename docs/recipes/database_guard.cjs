const { setTimeout: sleep } = require("node:timers/promises");

// `redis` is a node-redis client. `batches()` yields arrays of all the keys, from a new database connection.
// A key is a string or a Buffer, and node-redis refuses any other: give a number or a date as text.
module.exports = function guard(redis, name, batches, { capacity, error = 0.01, every = 3600, grace = 15 }) {
  const call = (command, ...words) => redis.sendCommand([`IBF.${command}`, `{${name}}:filter`, ...words]);
  const within = (ms, reply) => Promise.race([reply, sleep(ms).then(() => Promise.reject(Error("Redis is away")))]);
  const add = (key) => within(2000, call("PUT", "ITEMS", key));
  let isUsable = false, nextCheck = 0;

  async function refill() {
    isUsable = await call("RESERVE", `${error}`, `${capacity}`, "FORM", "KEYS", "NX").catch(console.error);
    const token = isUsable && (await call("REFILL", "EVERY", `${every}`, "GRACE", `${grace}`));
    if (!token) return;
    let rows = 0;
    for await (const keys of batches()) {
      await Promise.all([call("PUT", "ITEMS", ...keys), call("REFILL", "TOKEN", token)]);
      rows += keys.length;
    }
    await call("TRUST", "YES", "TOKEN", token, "ROWS", `${rows}`);
  }
  (async () => { for (;;) await refill().catch(console.error).then(() => sleep(1000, null, { ref: false })); })();

  return {
    async get(key, find) {
      const reply = isUsable && (await within(200, call("GUARD", key)).catch(() => (isUsable = false)));
      if (reply?.[0] !== "absent") return find(key);
      if (Date.now() < nextCheck) return null;
      nextCheck = Date.now() + 1000;
      const row = await find(key);
      if (row) await add(key).then((isNew) => isNew === "1" && call("TRUST", "NO", "MISSED")).catch(console.error);
      return row;
    },
    async adding(key, commit) {
      await add(key).catch((failure) => /^(NOFILTER|FULL)/.test(failure.message) || Promise.reject(failure));
      try { return await commit(); } finally { await add(key).catch(console.error); }
    },
  };
};
