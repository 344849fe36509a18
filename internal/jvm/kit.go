package jvm

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"branchflip/internal/store"
	"branchflip/internal/toolchain"
)

//go:embed java
var sources embed.FS

// DependencyPlugin is Maven's plugin that copies and lists dependencies.
const DependencyPlugin = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"

// Kit is a JDK with the jars of Jazzer and ASM.
type Kit struct {
	JDK
	jars string // a directory
}

// FindKit has Maven copy the jars into the cache, unless they are there.
func FindKit(ctx context.Context) (kit Kit, err error) {
	if kit.JDK, err = FindJDK(); err != nil {
		return kit, err
	}
	pom, _ := sources.ReadFile("java/pom.xml")
	kit.jars, err = store.Cached(ctx, "jvm/jars", sha256.Sum256(pom), func(dir string) error {
		maven, err := toolchain.Find("mvn", "maven, which fetches Jazzer")
		if err != nil {
			return err
		}
		if err := errors.Join(store.WriteBytes(filepath.Join(dir, "pom.xml"), pom), store.Write(filepath.Join(dir, "agent.jar"), writeAgent)); err != nil {
			return err
		}
		err = kit.run(ctx, maven, "-q", "-B", "-f", dir, DependencyPlugin+":copy-dependencies", "-DoutputDirectory="+dir, "-Dmdep.stripVersion")
		if err != nil {
			return fmt.Errorf("fetching Jazzer and ASM with Maven, which needs its repository this once: %w", err)
		}
		return nil
	})
	return kit, err
}

// writeAgent writes a jar that starts Jazzer's agent with the virtual machine.
// Jazzer would otherwise attach it later, through a socket that the sandbox denies.
func writeAgent(w io.Writer) error {
	jar := zip.NewWriter(w)
	manifest, err := jar.Create("META-INF/MANIFEST.MF")
	if err == nil {
		_, err = io.WriteString(manifest, "Premain-Class: com.code_intelligence.jazzer.third_party.net.bytebuddy.\n agent.Installer\n"+
			"Can-Redefine-Classes: true\nCan-Retransform-Classes: true\n")
	}
	return errors.Join(err, jar.Close())
}

func (k Kit) jar(name string) string { return filepath.Join(k.jars, name+".jar") }

// API returns the jar that harnesses are compiled against.
func (k Kit) API() string { return k.jar("jazzer-api") }

// Files lists what a contained Java reads, besides the target.
func (k Kit) Files() []string { return append(k.JDK.Files(), k.jars) }

// Jazzer returns a command that fuzzes a class, and takes libFuzzer's arguments.
func (k Kit) Jazzer(classpath []string, class string, heapMB int) []string {
	return append(k.java(heapMB), "-javaagent:"+k.jar("agent"), "-cp", Path(slices.Concat([]string{k.jar("jazzer"), k.API()}, classpath)...),
		"com.code_intelligence.jazzer.Jazzer", "--target_class="+class)
}

// ownClasspath compiles the rewriter and the host unless that has been done. The first entry has their classes.
func (k Kit) ownClasspath(ctx context.Context) ([]string, error) {
	libraries := []string{k.jar("asm"), k.jar("asm-tree"), k.API(), k.jar("jazzer")}
	java, _ := fs.Sub(sources, "java")
	key, err := store.Key(java, nil)
	if err != nil {
		return nil, err
	}
	classes, err := store.Cached(ctx, "jvm/host", key, func(dir string) error {
		if err := errors.Join(os.CopyFS(dir, java), k.unpackUnsafeProvider(dir)); err != nil {
			return err
		}
		// Joining strings by invokedynamic would cost each start a tenth of a second.
		argv := append(k.Javac(dir, libraries), "--release", fmt.Sprint(oldestJDK), "-XDstringConcat=inline")
		names, _ := fs.Glob(java, "*.java")
		for _, name := range names {
			argv = append(argv, filepath.Join(dir, name))
		}
		if err := k.run(ctx, argv...); err != nil {
			return fmt.Errorf("compiling the host with the JDK in %s: %w", k.Home, err)
		}
		return nil
	})
	return append([]string{classes}, libraries...), err
}

// unpackUnsafeProvider writes a class that Jazzer's FuzzedDataProvider needs, from the jar inside Jazzer's jar.
// The others there would have its API call the fuzzer, which a host does not have.
func (k Kit) unpackUnsafeProvider(dir string) error {
	const inner, class = "com/code_intelligence/jazzer/runtime/jazzer_bootstrap.jar", "com/code_intelligence/jazzer/utils/UnsafeProvider.class"
	data, err := os.ReadFile(k.jar("jazzer"))
	for _, name := range []string{inner, class} {
		var jar *zip.Reader
		if err == nil {
			jar, err = zip.NewReader(bytes.NewReader(data), int64(len(data)))
		}
		if err == nil {
			data, err = fs.ReadFile(jar, name)
		}
	}
	if err != nil {
		return fmt.Errorf("%s is damaged (%w): remove its directory", k.jar("jazzer"), err)
	}
	return store.WriteBytes(filepath.Join(dir, class), data)
}
