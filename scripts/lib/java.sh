# shellcheck shell=bash
# Builds and tests the Java library. Source it from the project's root, after tools.sh.

quick_jvm='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC'

# Runs Maven with a repository under target/, so that `install` leaves your own alone.
maven() {
    require default-jdk-headless maven
    # shellcheck disable=SC2154 # tools.sh sets it.
    MAVEN_OPTS="$quick_jvm ${MAVEN_OPTS:-}" mvn --batch-mode --quiet -Dmaven.repo.local="$target/maven" "$@" >&2
}

# Builds the library as `mvn install` does for a user, and prints the path of its jar.
build_jar() {
    rm -f target/java/ironbloom-*.jar
    maven install && echo "$PWD"/target/java/ironbloom-*.jar
}

# Compiles the tests with warnings denied, and prints the class path of the programs among them.
java_test_classpath() {
    maven -P tests test-compile && echo "$PWD/target/java/classes:$PWD/target/java/test-classes:$(<target/java/classpath)"
}

# Runs the Java tests, with these arguments for Maven. The module and the tool must be built.
test_java() (
    folder=$(mktemp -d)
    trap 'rm -rf "$folder"' EXIT
    IRONBLOOM_JAR=$(build_jar)
    cp -R docs/recipes/spring "$folder"
    JDK_JAVAC_OPTIONS='-Xlint:all -Werror' maven --file "$folder/spring" package -Dmaven.compiler.fork
    export IRONBLOOM_JAR SPRING_GUIDE=$folder/spring/target/users-1.jar
    maven -P tests test -Djava.io.tmpdir="$folder" "$@"
)
