package ironbloom.harness;

import static ironbloom.harness.Programs.HOST;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.Stream;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.util.SafeEncoder;

/** A real server. Clients and other servers reach it through a relay, which can lose a reply. */
public final class Redis implements AutoCloseable {
    private static final Path MODULE = Programs.TARGET.resolve("debug/deps/" + System.mapLibraryName("ironbloom"));

    public final int ownPort = Programs.freePort();
    public final int busPort = Programs.freePort();
    public final Relay relay = new Relay(ownPort);
    public final int port = relay.port();
    private final Path folder = Programs.newFolder();
    private final boolean isSentinel;
    private Process process;

    private Redis(boolean isSentinel, String config) throws IOException {
        this.isSentinel = isSentinel;
        String server = """
                save ""
                repl-diskless-sync-delay 0
                replica-announce-port %d
                cluster-announce-port %<d
                cluster-port %d
                """.formatted(port, busPort);
        String address = "bind %s\nport %d\n".formatted(HOST, ownPort);
        Files.writeString(folder.resolve("server.conf"), address + (isSentinel ? "" : server) + config + "\n");
        restart();
    }

    public static Redis start(String... config) throws IOException {
        return withModule(MODULE, "", config);
    }

    /** One where only the second names are ours, as beside RedisBloom. REDISBLOOM names that module, to load it too. */
    public static Redis coexisting() throws IOException {
        String other = System.getenv("REDISBLOOM");
        return withModule(MODULE, "coexist yes", other == null ? "" : "loadmodule " + other);
    }

    public static Redis withModule(Path module, String arguments, String... config) throws IOException {
        return new Redis(false, String.join("\n", config) + "\nloadmodule \"%s\" %s".formatted(module, arguments));
    }

    public static Redis withoutModule() throws IOException {
        return new Redis(false, "");
    }

    static Redis sentinel(String config) throws IOException {
        return new Redis(true, config);
    }

    public void restart() throws IOException {
        String program = System.getenv().getOrDefault("REDIS_SERVER", "redis-server");
        process = isSentinel
                ? Programs.start(folder, program, "server.conf", "--sentinel")
                : Programs.start(folder, program, "server.conf");
        Programs.waitUntil("the server starts", () -> !process.isAlive() || "PONG".equals(run("PING")));
        assertTrue(process.isAlive(), Files.readString(folder.resolve("log")));
    }

    /** Runs a command past the relay, and returns its reply with strings for bytes. */
    public Object run(Object... words) {
        try (var jedis = new Jedis(HOST, ownPort, 60_000)) {
            byte[][] all = Arrays.stream(words)
                    .map(word -> word instanceof byte[] bytes
                            ? bytes
                            : word.toString().getBytes(UTF_8))
                    .toArray(byte[][]::new);
            return SafeEncoder.encodeObject(jedis.sendCommand(() -> all[0], Arrays.copyOfRange(all, 1, all.length)));
        }
    }

    /** A field of INFO. */
    public String info(String field) {
        return run("INFO", "everything")
                .toString()
                .lines()
                .filter(line -> line.startsWith(field + ":"))
                .map(line -> line.substring(field.length() + 1))
                .findFirst()
                .orElse("");
    }

    public void waitUntilInSyncWith(Redis primary) {
        long written = Long.parseLong(primary.info("master_repl_offset"));
        Programs.waitUntil(
                "the replica catches up",
                () -> info("master_link_status").equals("up") && Long.parseLong(info("slave_repl_offset")) >= written);
    }

    /** Runs the command-line tool on this server. */
    public String tool(Object... arguments) throws IOException, InterruptedException {
        Stream<Object> start = Stream.of(Programs.TARGET.resolve("debug/ironbloom"), "--url", url());
        return Programs.run(Stream.concat(start, Arrays.stream(arguments)).toArray());
    }

    public String url() {
        return "redis://" + HOST + ":" + port;
    }

    public void freeze() throws IOException, InterruptedException {
        Programs.run("kill", "-STOP", process.pid());
    }

    public void thaw() throws IOException, InterruptedException {
        Programs.run("kill", "-CONT", process.pid());
    }

    public void crash() {
        process.destroyForcibly().onExit().join();
    }

    @Override
    public void close() throws IOException {
        crash();
        relay.close();
    }
}
