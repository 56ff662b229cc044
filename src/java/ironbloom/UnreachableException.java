package ironbloom;

/** The client could not get an answer from the server. The cause is the client's own exception. */
public class UnreachableException extends FilterException {
    private static final long serialVersionUID = 1;

    UnreachableException(String message, Throwable cause) {
        super(message, cause);
    }
}
