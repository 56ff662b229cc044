// Calls each of node-redis's Bloom and cuckoo helpers. Arguments: the server's URL, the protocol,
// and "coexist" to use the second names.
const { deepStrictEqual: equal } = require("node:assert");
const { createClient, RESP_TYPES } = require("redis");

async function copy(helpers, source, destination) {
  let cursor = 0;
  do {
    const { iterator, chunk } = await helpers.scanDump(source, cursor);
    cursor = iterator;
    if (cursor !== 0) await helpers.loadChunk(destination, cursor, chunk);
  } while (cursor !== 0);
}

async function main(url, protocol, mode) {
  const modules = mode === "coexist" ? require("../../docs/recipes/second_names.cjs") : {};
  const client = await createClient({ url, RESP: Number(protocol), modules }).connect();
  const { bf, cf } = client;

  equal(await bf.reserve("b", 0.001, 1000, { EXPANSION: 4 }), "OK");
  equal([await bf.add("b", "x"), await bf.add("b", "x")], [true, false]);
  equal(await bf.mAdd("b", ["x", "y"]), [false, true]);
  equal(await bf.insert("made", "x", { CAPACITY: 50, ERROR: 0.001, NONSCALING: true }), [true]);
  equal([await bf.exists("b", "x"), await bf.mExists("b", ["w", "y"])], [true, [false, true]]);
  equal(await bf.card("b"), 2);
  const bloomInfo = await bf.info("b");
  equal([bloomInfo.Capacity, bloomInfo["Expansion rate"]], [1000, 4]);

  equal(await cf.reserve("c", 1000, { BUCKETSIZE: 8, MAXITERATIONS: 30, EXPANSION: 2 }), "OK");
  equal([await cf.add("c", "x"), await cf.addNX("c", "x")], [true, false]);
  equal(await cf.insert("c", ["x", "y"], { NOCREATE: true }), [true, true]);
  equal((await cf.insertNX("cmade", ["y", "y"], { CAPACITY: 50 })).map(Number), [1, 0]);
  equal([await cf.count("c", "x"), await cf.del("c", "y"), await cf.exists("c", "y")], [2, true, false]);
  const cuckooInfo = await cf.info("c");
  equal([cuckooInfo["Bucket size"], cuckooInfo["Number of items deleted"]], [8, 1]);

  const binary = client.withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer });
  const many = Array.from({ length: 3000 }, (_, number) => `item${number}`);
  for (const [helpers, key] of [[binary.bf, "b"], [binary.cf, "c"]]) {
    await helpers.insert(key, many);
    await copy(helpers, key, `${key}:copy`);
    equal(await helpers.exists(`${key}:copy`, many[2999]), true);
  }
  const prefix = mode === "coexist" ? "I" : "";
  equal(await client.sendCommand([`${prefix}BF.PEXISTS`, "b", "WIDTH", "1", "REPLY", "DIGITS", "xwy"]), "101");
  await client.close();
  console.log("ok");
}

main(...process.argv.slice(2)).catch((error) => {
  console.error(error);
  process.exit(1);
});
