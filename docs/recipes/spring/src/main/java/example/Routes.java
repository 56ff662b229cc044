package example;

import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

@RestController
class Routes {
    private final Users users;

    Routes(Users users) {
        this.users = users;
    }

    @GetMapping(path = "/users", produces = "text/plain")
    ResponseEntity<String> find(@RequestParam String email) {
        return ResponseEntity.of(users.findName(email));
    }

    @PostMapping("/users")
    void register(@RequestParam String email, @RequestParam String name) {
        users.register(email, name);
    }
}
