package ironbloom;

import static ironbloom.harness.Client.Topology.STANDALONE;

import ironbloom.harness.Client;
import ironbloom.harness.Programs;
import ironbloom.harness.Redis;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.ToDoubleFunction;
import java.util.stream.LongStream;
import org.redisson.api.RBloomFilter;
import org.redisson.api.RedissonClient;
import redis.clients.jedis.ConnectionPoolConfig;
import redis.clients.jedis.RedisClient;

/** Measures RedisFilter beside Redisson's RBloomFilter. Its arguments are the module's path and the rounds. */
public final class Benchmark {
    private static final int ITEMS = 1_000_000;
    private static final double ERROR = 0.01;
    private static final int CALLERS = 64;
    private static final long TURN_NANOS = 500_000_000;
    private static final int WARM_UP_ROUNDS = 2;
    private static final int LATENCY_CALLS = 20_000;

    /** Each takes one item, or a batch. */
    private record Filter(Consumer<List<String>> lookUp, Consumer<List<String>> add) {}

    /** A turn makes calls of {@code size} items, drawn from the first {@code range}, up to {@code mostItems} in all. */
    private record Load(String name, int size, long mostItems, long range) {}

    private record Turn(double calls, double seconds, double serverSeconds) {}

    private final Redis redis;
    private final int rounds;
    private final ExecutorService callers = Executors.newFixedThreadPool(CALLERS);

    /** How each opens a filter by its name. The first is the rival. */
    private final Map<String, Function<String, Filter>> contenders = new LinkedHashMap<>();

    private Benchmark(Redis redis, int rounds) {
        this.redis = redis;
        this.rounds = rounds;
    }

    public static void main(String[] arguments) throws Exception {
        try (var redis = Redis.withModule(Path.of(arguments[0]).toAbsolutePath(), "")) {
            new Benchmark(redis, arguments.length > 1 ? Integer.parseInt(arguments[1]) : 5).run();
        }
        System.exit(0);
    }

    private void run() throws Exception {
        var redisson = Client.redisson(STANDALONE, redis.ownPort, 2);
        // As many connections as Redisson has by default.
        var pool = new ConnectionPoolConfig();
        pool.setMaxTotal(CALLERS);
        pool.setMaxIdle(CALLERS);
        var jedis = RedisClient.builder()
                .hostAndPort(Programs.HOST, redis.ownPort)
                .poolConfig(pool)
                .build();
        var spring = Client.spring(STANDALONE, redis.ownPort, 3);
        contenders.put("RBloomFilter", name -> rival(redisson, name));
        contenders.put("Ours, Redisson", name -> ours(redisson, name));
        contenders.put("Ours, Jedis", name -> ours(jedis, name));
        contenders.put("Ours, Spring", name -> ours(spring, name));

        System.out.printf(
                "Redis %s, %,d items at %s, %d callers%n", redis.info("redis_version"), ITEMS, ERROR, CALLERS);
        contenders.forEach(this::fill);
        System.out.printf(
                "%n%-14s %-15s %14s %11s %10s %12s%n",
                "", "", "server ns/item", "times less", "calls/s", "server busy");
        for (int size : new int[] {1, 100}) {
            // Half of the items that are looked up are present.
            compare(new Load("lookup", size, Long.MAX_VALUE, 2L * ITEMS), (label, open) -> open.apply(label).lookUp);
            // New items go into a filter that is half full, until it is full or the time is up.
            compare(new Load("add", size, ITEMS / 2, 1_000_000L * ITEMS), (label, open) -> {
                copy(label + " half", "filling");
                return open.apply("filling").add;
            });
        }

        System.out.printf("%nMedian latency of one caller, in µs%n");
        String key = "Ours, Jedis";
        var lettuce = io.lettuce.core.RedisClient.create("redis://" + Programs.HOST + ":" + redis.ownPort)
                .connect()
                .sync();
        compareLatency(
                "Redisson", RedisFilter.open(Server.of(redisson), key), redisson.getBloomFilterNative(key)::exists);
        compareLatency("Jedis", RedisFilter.open(Server.of(jedis), key), item -> jedis.bfExists(key, item));
        compareLatency("Spring", RedisFilter.open(Server.of(spring), key), item -> lettuce.bfExists(key, item));
    }

    private static Filter rival(RedissonClient redisson, String name) {
        RBloomFilter<String> filter = redisson.getBloomFilter(name);
        filter.tryInit(ITEMS, ERROR);
        // Its methods for one item call these.
        return new Filter(filter::contains, filter::add);
    }

    private static Filter ours(Object client, String name) {
        RedisFilter<String> filter = RedisFilter.bloom(Server.of(client), name, ITEMS, ERROR);
        return new Filter(
                items -> consume(items, filter::mightContain, filter::mightContainEach),
                items -> consume(items, filter::put, filter::putEach));
    }

    private static void consume(List<String> items, Consumer<String> one, Consumer<List<String>> many) {
        if (items.size() == 1) {
            one.accept(items.get(0));
        } else {
            many.accept(items);
        }
    }

    private static String item(long number) {
        return Long.toString(1_000_000_000_000_000L + number);
    }

    private void fill(String label, Function<String, Filter> open) {
        Filter filter = open.apply(label);
        for (int start = 0; start < ITEMS; start += 500) {
            if (start == ITEMS / 2) {
                copy(label, label + " half");
            }
            filter.add.accept(LongStream.range(start, start + 500)
                    .mapToObj(Benchmark::item)
                    .toList());
        }
        System.out.printf("%-15s %,d bytes%n", label, (Long) redis.run("MEMORY", "USAGE", label));
    }

    /** An RBloomFilter has a second key. */
    private void copy(String from, String to) {
        redis.run("COPY", from, to, "REPLACE");
        redis.run("COPY", "{" + from + "}:config", "{" + to + "}:config", "REPLACE");
    }

    private interface Calls {
        Consumer<List<String>> of(String label, Function<String, Filter> open);
    }

    /** The contenders take turns. The first rounds only warm up the JVM. */
    private void compare(Load load, Calls calls) throws Exception {
        Map<String, List<Turn>> turns = new LinkedHashMap<>();
        for (int round = -WARM_UP_ROUNDS; round < rounds; round++) {
            for (var contender : contenders.entrySet()) {
                Turn turn = turn(calls.of(contender.getKey(), contender.getValue()), load);
                turns.computeIfAbsent(contender.getKey(), label -> new ArrayList<>())
                        .add(turn);
            }
        }
        ToDoubleFunction<Turn> cost = turn -> 1e9 * turn.serverSeconds / (turn.calls * load.size);
        double rivals = median(turns.values().iterator().next(), cost);
        turns.forEach((label, own) -> System.out.printf(
                "%-14s %-15s %,14.0f %11.1f %,10.0f %11.0f%%%n",
                load.name + " of " + load.size,
                label,
                median(own, cost),
                rivals / median(own, cost),
                median(own, turn -> turn.calls / turn.seconds),
                median(own, turn -> 100 * turn.serverSeconds / turn.seconds)));
    }

    private Turn turn(Consumer<List<String>> call, Load load) throws Exception {
        double serverStart = serverSeconds();
        long start = System.nanoTime();
        Callable<Long> caller = () -> {
            long calls = 0;
            for (; System.nanoTime() - start < TURN_NANOS && calls * load.size < load.mostItems / CALLERS; calls++) {
                call.accept(ThreadLocalRandom.current()
                        .longs(load.size, 0, load.range)
                        .mapToObj(Benchmark::item)
                        .toList());
            }
            return calls;
        };
        long calls = 0;
        for (var done : callers.invokeAll(Collections.nCopies(CALLERS, caller))) {
            calls += done.get();
        }
        return new Turn(calls, (System.nanoTime() - start) / 1e9, serverSeconds() - serverStart);
    }

    private double serverSeconds() {
        return Double.parseDouble(redis.info("used_cpu_sys")) + Double.parseDouble(redis.info("used_cpu_user"));
    }

    private static double median(List<Turn> turns, ToDoubleFunction<Turn> figure) {
        return median(turns.stream().skip(WARM_UP_ROUNDS).mapToDouble(figure).toArray());
    }

    private static double median(double[] values) {
        Arrays.sort(values);
        return values[values.length / 2];
    }

    /** The two take turns of 100 calls. The first half of the calls only warms up the JVM. */
    private static void compareLatency(String label, RedisFilter<String> filter, Predicate<String> bare) {
        List<Predicate<String>> both = List.of(filter::mightContain, bare);
        double[][] micros = new double[2][LATENCY_CALLS];
        for (int first = -LATENCY_CALLS; first < LATENCY_CALLS; first += 100) {
            for (int which = 0; which < 2; which++) {
                for (int nth = first; nth < first + 100; nth++) {
                    String item = item(ThreadLocalRandom.current().nextLong(2L * ITEMS));
                    long start = System.nanoTime();
                    both.get(which).test(item);
                    micros[which][Math.floorMod(nth, LATENCY_CALLS)] = (System.nanoTime() - start) / 1e3;
                }
            }
        }
        double ours = median(micros[0]);
        double theirs = median(micros[1]);
        System.out.printf(
                "%-9s mightContain %.1f, its own BF.EXISTS %.1f, ratio %.2f%n", label, ours, theirs, ours / theirs);
    }
}
