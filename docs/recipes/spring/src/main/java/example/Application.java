package example;

import ironbloom.Guard;
import ironbloom.Server;
import ironbloom.SpringGuard;
import java.time.Duration;
import java.util.Map;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cache.CacheManager;
import org.springframework.cache.annotation.CachingConfigurer;
import org.springframework.cache.annotation.EnableCaching;
import org.springframework.cache.interceptor.CacheErrorHandler;
import org.springframework.cache.interceptor.LoggingCacheErrorHandler;
import org.springframework.context.annotation.Bean;
import org.springframework.data.redis.cache.RedisCacheConfiguration;
import org.springframework.data.redis.cache.RedisCacheManager;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.jdbc.core.simple.JdbcClient;

@SpringBootApplication
@EnableCaching
public class Application implements CachingConfigurer {
    public static void main(String[] arguments) {
        SpringApplication.run(Application.class, arguments);
    }

    @Bean
    Guard guard(RedisConnectionFactory redis, JdbcClient database) {
        return Guard.builder(Server.of(redis), "users")
                .keys(() -> database.sql("SELECT email FROM users").query(String.class).stream())
                .capacity(10_000_000)
                .build();
    }

    @Bean
    CacheManager caches(RedisConnectionFactory redis, Guard guard) {
        var settings = RedisCacheConfiguration.defaultCacheConfig().entryTtl(Duration.ofMinutes(10));
        var manager = RedisCacheManager.builder(redis).cacheDefaults(settings).build();
        return SpringGuard.caches(manager, Map.of("users", guard));
    }

    /** While Redis is down, a lookup is a cache miss and not an error. */
    @Override
    public CacheErrorHandler errorHandler() {
        return new LoggingCacheErrorHandler();
    }
}
