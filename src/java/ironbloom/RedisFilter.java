package ironbloom;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * A filter on a server, which threads and services share. It reads like Guava's {@code BloomFilter}, and keeps its
 * false-positive rate when it grows past its capacity.
 *
 * <p>An item is a {@code String}, a {@code byte[]} or an integer. It is sent as UTF-8 text, so {@code 7L} and
 * {@code "7"} are one item. A filter of the {@link Option#form form} {@code keys} also takes a {@code UUID}, a
 * {@code BigDecimal} and a {@code LocalDate}. Anything else, or a string with an unpaired surrogate, is an
 * {@link IllegalArgumentException}.
 *
 * <p>Every call may throw a {@link FilterException}. If the filter is missing and has no {@link Option#ttl TTL}, that
 * is a {@link MissingFilterException}.
 *
 * @param <T> the type of the items
 */
public final class RedisFilter<T> {
    private final Server server;
    private final byte[] key;
    private final Function<? super T, byte[]> encoder;

    /** For a filter with a TTL, the options with which each put creates it if it is missing. Otherwise empty. */
    private final List<?> description;

    private RedisFilter(Server server, String name, Function<? super T, byte[]> encoder, List<?> description) {
        this.server = server;
        this.key = Items.utf8(name);
        this.encoder = encoder;
        this.description = description;
    }

    /**
     * Opens a Bloom filter, whose items stay for good, and creates it if it is missing.
     *
     * @param capacity the number of items that you expect
     * @param error the false-positive rate, such as 0.01
     * @throws RefusedException if it exists with other parameters. A different capacity is no error.
     */
    public static <T> RedisFilter<T> bloom(Server server, String name, long capacity, double error, Option... options) {
        return create(server, name, "bloom", capacity, error, List.of(), options);
    }

    /** Like {@link #bloom}, for a filter that forgets an item 1 to 1.25 windows after a put returned true for it. */
    public static <T> RedisFilter<T> window(
            Server server, String name, long capacity, double error, Duration window, Option... options) {
        return create(server, name, "window", capacity, error, List.of("WINDOW", Option.seconds(window)), options);
    }

    /** Like {@link #bloom}, for a filter that can remove and count items. {@link #cuckoo} takes less memory. */
    public static <T> RedisFilter<T> counting(
            Server server, String name, long capacity, double error, Option... options) {
        return create(server, name, "counting", capacity, error, List.of("COUNTING"), options);
    }

    /** Like {@link #bloom}, for a filter that can remove and count items. */
    public static <T> RedisFilter<T> cuckoo(
            Server server, String name, long capacity, double error, Option... options) {
        return create(server, name, "cuckoo", capacity, error, List.of("CUCKOO"), options);
    }

    /**
     * Opens a filter of any kind that exists, such as a list that the tool loaded.
     *
     * @throws RefusedException if it has shards, or came from Guava or Redisson and so needs {@link FromGuava} or
     *     {@link FromRedisson}
     */
    public static <T> RedisFilter<T> open(Server server, String name) {
        String form = checkedStats(server, name, null).form();
        return new RedisFilter<>(server, name, item -> Items.bytes(item, form), List.of());
    }

    static <T> RedisFilter<T> open(Server server, String name, String kind, Function<? super T, byte[]> encoder) {
        checkedStats(server, name, kind);
        return new RedisFilter<>(server, name, encoder, List.of());
    }

    private static <T> RedisFilter<T> create(
            Server server, String name, String kind, long capacity, double error, List<?> kindWords, Option[] options) {
        List<?> words = Stream.of(options).flatMap(it -> it.words.stream()).toList();
        String form = words.contains("FORM") ? (String) words.get(words.indexOf("FORM") + 1) : "lines";
        try {
            String existing = checkedStats(server, name, kind).form();
            if (!existing.equalsIgnoreCase(form)) {
                throw new RefusedException("the filter exists, and its form is " + existing);
            }
        } catch (MissingFilterException missing) {
            // It is created below, or by the first put.
        }
        List<?> description = List.of("CAPACITY", capacity, "ERROR", error, kindWords, words);
        boolean hasTtl = words.contains("EX");
        if (!hasTtl) {
            send(server, Command.of("IBF.PUT", Items.utf8(name), description, "ITEMS"));
        }
        return new RedisFilter<>(server, name, item -> Items.bytes(item, form), hasTtl ? description : List.of());
    }

    /** Refuses a filter of another kind. If {@code kind} is null, it refuses only those from Guava and Redisson. */
    private static Stats checkedStats(Server server, String name, String kind) {
        Stats stats = Stats.of(send(server, Command.of("IBF.STATS", Items.utf8(name))));
        String needs = switch (stats.kind()) {
            case "guava" -> "; open it with FromGuava and its Funnel";
            case "redisson" -> "; open it with FromRedisson and its Codec";
            default -> "";
        };
        if (kind == null ? !needs.isEmpty() : !kind.equals(stats.kind())) {
            throw new RefusedException("the filter exists, and its kind is " + stats.kind() + needs);
        }
        return stats;
    }

    /**
     * Adds the item, and returns whether it was new. If several callers add the same new item at once, only one of them
     * gets true. A false positive gets false, though it was new. A counting or cuckoo filter stores a copy either way.
     *
     * @throws InDoubtException if the reply was lost
     */
    public boolean put(T item) {
        return putEach(Collections.singletonList(item)).get(0);
    }

    /** Like {@link #put}, for many items in few round trips. If it fails midway, the earlier items stay. */
    public List<Boolean> putEach(Collection<? extends T> items) {
        Function<List<byte[]>, Command> put = batch -> Command.of("IBF.PUT", key, description, "ITEMS", batch);
        return inBatches(items, put.andThen(Command::onceOnly));
    }

    /** Returns true if the item is probably present, and false if it is certainly absent. */
    public boolean mightContain(T item) {
        return unlessExpired(() -> isYes(Command.of("IBF.HAS", key, "ITEMS", encoder.apply(item))), false);
    }

    /** Like {@link #mightContain}, for many items in few round trips. The answers are in the items' order. */
    public List<Boolean> mightContainEach(Collection<? extends T> items) {
        return unlessExpired(
                () -> inBatches(items, batch -> Command.of("IBF.HAS", key, "ITEMS", batch)),
                Collections.nCopies(items.size(), false));
    }

    /**
     * Removes one copy of the item from a counting or cuckoo filter, and returns whether it did. Remove only what you
     * have added: removing anything else can make another item read as absent.
     *
     * @throws InDoubtException if the reply was lost. Do not call it again.
     */
    public boolean remove(T item) {
        Command remove = Command.of("IBF.REMOVE", key, "ITEMS", encoder.apply(item));
        return unlessExpired(() -> isYes(remove.onceOnly()), false);
    }

    /** Returns the number of copies of the item in a counting or cuckoo filter. It is never too low. */
    public long count(T item) {
        Command copies = Command.of("IBF.COPIES", key, "ITEMS", encoder.apply(item));
        return unlessExpired(
                () -> Long.parseLong(new String(send(server, copies).get(0), UTF_8)), 0L);
    }

    /** Returns the number of items that were new when added. A counting or cuckoo filter counts every copy instead. */
    public long approximateElementCount() {
        return unlessExpired(() -> stats().items(), 0L);
    }

    /** Returns the chance that {@link #mightContain} is true for an item that was never added. */
    public double expectedFpp() {
        return unlessExpired(() -> stats().currentError(), 0.0);
    }

    /** Returns the filter's state. Even with a TTL, a missing filter is a {@link MissingFilterException}. */
    public Stats stats() {
        return Stats.of(send(server, Command.of("IBF.STATS", key)));
    }

    private boolean isYes(Command command) {
        return send(server, command).get(0)[0] == '1';
    }

    /** Encodes all the items first, so that a bad one changes nothing. The server answers with a digit for each. */
    private List<Boolean> inBatches(Collection<? extends T> items, Function<List<byte[]>, Command> command) {
        List<byte[]> encoded = items.stream().<byte[]>map(encoder).toList();
        List<Boolean> answers = new ArrayList<>(encoded.size());
        for (List<byte[]> batch : Items.batches(encoded)) {
            for (byte digit : send(server, command.apply(batch)).get(0)) {
                answers.add(digit == '1');
            }
        }
        return answers;
    }

    /** A filter with a TTL is empty while it has no key. */
    private <A> A unlessExpired(Supplier<A> call, A answerIfEmpty) {
        try {
            return call.get();
        } catch (MissingFilterException missing) {
            if (description.isEmpty()) {
                throw missing;
            }
            return answerIfEmpty;
        }
    }

    private static List<byte[]> send(Server server, Command command) {
        try {
            return server.send(command);
        } catch (RefusedException refusal) {
            if (refusal.getMessage().startsWith("WRONGTYPE")
                    && Arrays.equals(
                            server.send(Command.of("TYPE", command.key())).get(0), Items.utf8("hash"))) {
                throw new RefusedException(
                        Items.shown(command.key()) + " is a hash. If it is a filter that has shards, only"
                                + " the tool and the Python package can follow those; load it without --shards");
            }
            throw refusal;
        }
    }
}
