package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/spf13/pflag"

	"github.com/stateinspect/stateinspect/savepoint"
	"github.com/stateinspect/stateinspect/savepoint/protobuf"
)

func init() { globalFlags = append(globalFlags, addProtoFlag) }

func addProtoFlag(a *app, flags *pflag.FlagSet) {
	file := flags.String("proto", "", "decode Protobuf values by the descriptor set in `FILE`, from protoc --include_imports --descriptor_set_out")
	// A verb may open several snapshots, and a pipe can be read only once.
	load := sync.OnceValues(func() (*protobuf.Descriptors, error) { return readDescriptors(*file) })
	a.beforeOpen = append(a.beforeOpen, func(_ context.Context, options *savepoint.Options) error {
		if *file == "" {
			return nil
		}
		descriptors, err := load()
		if err != nil {
			return fmt.Errorf("--proto %s: %w", *file, err)
		}
		options.Messages = descriptors
		return nil
	})
}

func readDescriptors(name string) (*protobuf.Descriptors, error) {
	const largest = 64 << 20
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, largest+1))
	if err != nil {
		return nil, err
	}
	if len(data) > largest {
		return nil, fmt.Errorf("it is over %d MiB, which no descriptor set is. Give the file that protoc --descriptor_set_out wrote", largest>>20)
	}
	return protobuf.Parse(data)
}
