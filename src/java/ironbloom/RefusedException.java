package ironbloom;

/** The server refused a call, for example because it is full, or because the filter is of another kind. */
public class RefusedException extends FilterException {
    private static final long serialVersionUID = 1;

    RefusedException(String message) {
        super(message, null);
    }
}
