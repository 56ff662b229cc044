// Points node-redis's helpers at IBF.* and ICF.*: createClient({ modules: require("./second_names.cjs") })
const { bf, cf } = require("@redis/bloom").default;

const renamed = (command) => ({
  ...command,
  parseCommand(parser, ...args) {
    command.parseCommand(parser, ...args);
    parser.redisArgs[0] = `I${parser.redisArgs[0]}`;
  },
});
const all = (helpers) =>
  Object.fromEntries(Object.entries(helpers).map(([name, command]) => [name, renamed(command)]));

module.exports = { bf: all(bf), cf: all(cf) };
