package example;

import ironbloom.Guard;
import ironbloom.SpringGuard;
import java.util.Optional;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class Users {
    private final JdbcClient database;
    private final Guard guard;

    Users(JdbcClient database, Guard guard) {
        this.database = database;
        this.guard = guard;
    }

    @Cacheable(cacheNames = "users", unless = "#result == null")
    public Optional<String> findName(String email) {
        return database.sql("SELECT name FROM users WHERE email = ?")
                .param(email)
                .query(String.class)
                .optional();
    }

    @Transactional
    public void register(String email, String name) {
        SpringGuard.adding(guard, email);
        database.sql("INSERT INTO users VALUES (?, ?)").params(email, name).update();
    }
}
