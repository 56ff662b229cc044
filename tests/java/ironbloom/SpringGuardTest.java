package ironbloom;

import static ironbloom.harness.Programs.waitUntil;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import ironbloom.harness.Client;
import ironbloom.harness.Redis;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.function.Supplier;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.cache.CacheManager;
import org.springframework.cache.annotation.CacheEvict;
import org.springframework.cache.annotation.CachePut;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.cache.annotation.EnableCaching;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.data.redis.cache.RedisCacheConfiguration;
import org.springframework.data.redis.cache.RedisCacheManager;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.AbstractPlatformTransactionManager;
import org.springframework.transaction.support.DefaultTransactionStatus;
import org.springframework.transaction.support.TransactionTemplate;

class SpringGuardTest {
    static final String FILTER = "{users}:filter";

    @AutoClose
    final Redis redis = Redis.start();

    @AutoClose
    final Client.Connected spring = Client.SPRING_RESP3.connect(redis);

    @AutoClose
    final AnnotationConfigApplicationContext context = new AnnotationConfigApplicationContext();

    final Map<String, String> rows = new ConcurrentHashMap<>(Map.of("ann", "Ann"));
    final AtomicInteger queries = new AtomicInteger();
    final AtomicInteger scans = new AtomicInteger();

    SpringGuardTest() throws IOException {}

    @EnableCaching
    static class Caching {}

    class Users {
        @Cacheable("users")
        public Optional<String> find(String key) {
            return Optional.ofNullable(unguarded(key));
        }

        @Cacheable(cacheNames = "users", sync = true)
        public String findInSync(String key) {
            return unguarded(key);
        }

        @Cacheable("users")
        public String findInTenant(String tenant, String key) {
            return unguarded(tenant + key);
        }

        @Cacheable("users")
        public String findOwnerOf(String key) {
            return key == null ? "Nobody's" : unguarded(key);
        }

        @CachePut(cacheNames = "users", key = "#p0")
        public String save(String key, String name) {
            rows.put(key, name);
            return name;
        }

        @CacheEvict("users")
        public void forget(String key) {}

        @Cacheable("others")
        public String unguarded(String key) {
            queries.incrementAndGet();
            return rows.get(key);
        }
    }

    Guard start(double checks) {
        Guard guard = GuardTest.filled(Guard.builder(spring.server(), "users")
                .keys(() -> {
                    scans.incrementAndGet();
                    return rows.keySet().stream();
                })
                .capacity(1000)
                .grace(Duration.ZERO)
                .checks(checks));
        var hourly = RedisCacheConfiguration.defaultCacheConfig().entryTtl(Duration.ofHours(1));
        var caches = RedisCacheManager.builder((RedisConnectionFactory) spring.client())
                .withCacheConfiguration("users", hourly)
                .build();
        Supplier<Users> users = Users::new;
        context.register(Caching.class);
        context.registerBean(Guard.class, () -> guard);
        context.registerBean(Users.class, users);
        context.registerBean(CacheManager.class, () -> SpringGuard.caches(caches, Map.of("users", guard)));
        context.refresh();
        return guard;
    }

    Function<String, String> finder(boolean isSync) {
        Users users = context.getBean(Users.class);
        return isSync ? users::findInSync : key -> users.find(key).orElse(null);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theMethodIsSkippedForAnAbsentKey(boolean isSync) {
        start(0);
        var find = finder(isSync);
        var tries = new AtomicInteger();
        waitUntil("a lookup is skipped", () -> {
            int before = queries.get();
            return find.apply("nobody" + tries.incrementAndGet()) == null && queries.get() == before;
        });
        assertEquals(0L, redis.run("EXISTS", "users::nobody" + tries));

        assertEquals("Ann", find.apply("ann"));
        waitUntil("the row is cached with the cache's own TTL", () -> (Long) redis.run("TTL", "users::ann") > 3000);
        queries.set(0);
        assertEquals("Ann", find.apply("ann"));
        assertEquals(0, queries.get());
        assertNull(context.getBean(Users.class).unguarded("nobody"));
        assertEquals(1, queries.get());
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aCheckThatFindsARowStartsAScan(boolean isSync) {
        Guard guard = start(100);
        rows.put("unasked", "Eve");
        var tries = new AtomicInteger();
        waitUntil("there is a second scan", () -> {
            String key = "imported" + tries.incrementAndGet();
            rows.put(key, "Bob");
            finder(isSync).apply(key);
            return scans.get() > 1;
        });
        GuardTest.assertVerdict(Guard.Verdict.MAYBE, guard, "unasked");
    }

    @Test
    void aNullOrCompositeKeyAlwaysRunsTheMethod() {
        start(0);
        Users users = context.getBean(Users.class);
        assertEquals("Ann", users.findInTenant("a", "nn"));
        assertEquals("Nobody's", users.findOwnerOf(null));
    }

    @Test
    void aCachePutRunsForAnAbsentKeyAndItsRowOutlivesTheCache() {
        start(0);
        Users users = context.getBean(Users.class);
        waitUntil("the guard learns of the row", () -> {
            assertEquals("Bob", users.save("bob", "Bob"));
            return redis.run("IBF.EXISTS", FILTER, "bob").equals(1L);
        });
        waitUntil("the row is cached", () -> redis.run("EXISTS", "users::bob").equals(1L));
        users.forget("bob");
        waitUntil("it is evicted", () -> redis.run("EXISTS", "users::bob").equals(0L));
        assertEquals(Optional.of("Bob"), users.find("bob"));
    }

    @Test
    void aTransactionAddsAtOnceAndOnBothSidesOfItsCommit() {
        Guard guard = start(0);
        Runnable expectTheKeyAndLoseIt = () -> {
            assertEquals(1L, redis.run("IBF.EXISTS", FILTER, "bob"));
            redis.run("IBF.CLEAR", FILTER);
        };
        committingBy(expectTheKeyAndLoseIt).executeWithoutResult(status -> {
            SpringGuard.adding(guard, "bob");
            expectTheKeyAndLoseIt.run();
        });
        expectTheKeyAndLoseIt.run();
        assertThrows(IllegalStateException.class, () -> SpringGuard.adding(guard, "bob"));
    }

    @Test
    void aTransactionDoesNotCommitWhileRedisIsAway() {
        Guard guard = start(0);
        var transaction = committingBy(() -> rows.put("bob", "Bob"));
        assertThrows(
                UnreachableException.class,
                () -> transaction.executeWithoutResult(status -> {
                    SpringGuard.adding(guard, "bob");
                    redis.crash();
                }));
        assertNull(rows.get("bob"));
    }

    @Test
    void catchingAFailedAddDoesNotLetTheRowCommitWithoutOne() {
        Guard guard = start(0);
        redis.run("ACL", "SETUSER", "default", "-ibf.put");
        committingBy(() -> assertEquals(1L, redis.run("IBF.EXISTS", FILTER, "bob")))
                .executeWithoutResult(status -> {
                    assertThrows(RefusedException.class, () -> SpringGuard.adding(guard, "bob"));
                    redis.run("ACL", "SETUSER", "default", "+ibf.put");
                });
    }

    @Test
    void aRollbackAddsNoMoreAndAFailureAfterTheCommitIsNotThrown() {
        Guard guard = start(0);
        committingBy(redis::crash).executeWithoutResult(status -> {
            SpringGuard.adding(guard, "bob");
            redis.run("IBF.CLEAR", FILTER);
            status.setRollbackOnly();
        });
        assertEquals(0L, redis.run("IBF.EXISTS", FILTER, "bob"));
        assertDoesNotThrow(
                () -> committingBy(redis::crash).executeWithoutResult(status -> SpringGuard.adding(guard, "bob")));
    }

    /** Spring's own transactions, around a commit that the test supplies. */
    @SuppressWarnings("serial")
    static TransactionTemplate committingBy(Runnable commit) {
        return new TransactionTemplate(new AbstractPlatformTransactionManager() {
            @Override
            protected Object doGetTransaction() {
                return this;
            }

            @Override
            protected void doBegin(Object transaction, TransactionDefinition definition) {}

            @Override
            protected void doCommit(DefaultTransactionStatus status) {
                commit.run();
            }

            @Override
            protected void doRollback(DefaultTransactionStatus status) {}
        });
    }
}
