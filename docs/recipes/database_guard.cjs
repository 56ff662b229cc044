const { setTimeout: sleep } = require("node:timers/promises");

// `redis` is a node-redis client. `batches()` yields every key, in arrays, from a new database connection.
module.exports = function guard(redis, name, batches, { capacity, every = 3600, grace = 15 }) {
  const call = (command, ...words) => redis.sendCommand([`IBF.${command}`, `{${name}}:filter`, ...words.map(String)]);
  const add = (key) => Promise.race([call("PUT", "ITEMS", key), sleep(2000).then(() => Promise.reject(Error("timeout")))]);
  let isUsable = false, nextCheck = 0;

  async function refill() {
    await call("RESERVE", 0.01, capacity, "FORM", "KEYS", "NX");
    isUsable = true;
    const token = await call("REFILL", "EVERY", every, "GRACE", grace);
    if (!token) return;
    let rows = 0;
    for await (const keys of batches()) {
      await Promise.all([call("PUT", "ITEMS", ...keys), call("REFILL", "TOKEN", token)]);
      rows += keys.length;
    }
    await call("TRUST", "YES", "TOKEN", token, "ROWS", rows);
  }
  (async () => { for (;;) await refill().catch(console.error).then(() => sleep(1000, null, { ref: false })); })();

  return {
    async get(key, find) {
      const reply = isUsable && (await Promise.race([call("GUARD", key).catch(console.error), sleep(200)]));
      if (!reply) isUsable = false;
      if (!reply || reply[0] !== "absent") return find(key);
      if (Date.now() < nextCheck) return null;
      nextCheck = Date.now() + 1000;
      const row = await find(key);
      if (row) await add(key).then((isNew) => isNew === "1" && call("TRUST", "NO", "MISSED")).catch(console.error);
      return row;
    },
    async adding(key, commit) {
      await add(key).catch((error) => /^(NOFILTER|FULL)/.test(error.message) || Promise.reject(error));
      return commit().finally(() => add(key).catch(console.error));
    },
  };
};
