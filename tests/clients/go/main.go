// Runs go-redis's own BF and CF methods against the server at a URL, and prints "ok".
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

var ctx = context.Background()

type reply[T any] interface {
	Result() (T, error)
}

func value[T any](command reply[T]) T {
	result, err := command.Result()
	if err != nil {
		log.Panicf("%v", command)
	}
	return result
}

func equal[T any](got, want T) {
	if !reflect.DeepEqual(got, want) {
		log.Panicf("got %v, want %v", got, want)
	}
}

func gives[T any](command reply[T], want T) {
	equal(value(command), want)
}

func fails(command redis.Cmder, cause string) {
	if err := command.Err(); err == nil || !strings.Contains(err.Error(), cause) {
		log.Panicf("%v did not fail with %q", command, cause)
	}
}

func many() (items []any) {
	for n := range 3000 {
		items = append(items, fmt.Sprint("item-", n))
	}
	return items
}

func bloom(client *redis.Client) {
	gives(client.BFReserveExpansion(ctx, "b", 1e-6, 1000, 4), "OK")
	fails(client.BFReserve(ctx, "b", 0.01, 10), "item exists")
	gives(client.BFAdd(ctx, "b", "a"), true)
	gives(client.BFAdd(ctx, "b", "a"), false)
	gives(client.BFMAdd(ctx, "b", "a", 7), []bool{false, true})
	gives(client.BFInsert(ctx, "b", &redis.BFInsertOptions{NoCreate: true}, "c", "c"), []bool{true, false})
	gives(client.BFExists(ctx, "b", "7"), true)
	gives(client.BFMExists(ctx, "b", "a", "z"), []bool{true, false})
	gives(client.BFCard(ctx, "b"), 3)
	size := value(client.BFInfoSize(ctx, "b")).Size
	equal(size > 0, true)
	gives(client.BFInfo(ctx, "b"), redis.BFInfo{Capacity: 1000, Size: size, Filters: 1, ItemsInserted: 3, ExpansionRate: 4})
	gives(client.BFInfoCapacity(ctx, "b"), redis.BFInfo{Capacity: 1000})
	gives(client.BFInfoFilters(ctx, "b"), redis.BFInfo{Filters: 1})
	gives(client.BFInfoItems(ctx, "b"), redis.BFInfo{ItemsInserted: 3})
	gives(client.BFInfoExpansion(ctx, "b"), redis.BFInfo{ExpansionRate: 4})

	gives(client.BFReserveWithArgs(ctx, "args", &redis.BFReserveOptions{Capacity: 50, Error: 0.01, Expansion: 3}), "OK")
	gives(client.BFInsert(ctx, "new", &redis.BFInsertOptions{Capacity: 500, Error: 1e-4, Expansion: 3}, "a"), []bool{true})
	gives(client.BFInfoCapacity(ctx, "new"), redis.BFInfo{Capacity: 500})
	fails(client.BFInsert(ctx, "missing", &redis.BFInsertOptions{NoCreate: true}, "a"), "not found")
}

func cuckoo(client *redis.Client) {
	tuning := &redis.CFReserveOptions{Capacity: 1000, BucketSize: 4, MaxIterations: 50, Expansion: 2}
	gives(client.CFReserveWithArgs(ctx, "c", tuning), "OK")
	fails(client.CFReserve(ctx, "c", 10), "item exists")
	gives(client.CFAdd(ctx, "c", "a"), true)
	gives(client.CFAddNX(ctx, "c", "a"), false)
	gives(client.CFInsert(ctx, "c", &redis.CFInsertOptions{NoCreate: true}, "a", "b"), []bool{true, true})
	gives(client.CFInsertNX(ctx, "c", &redis.CFInsertOptions{Capacity: 5}, "a", "c"), []int64{0, 1})
	gives(client.CFCount(ctx, "c", "a"), 2)
	gives(client.CFDel(ctx, "c", "b"), true)
	gives(client.CFExists(ctx, "c", "b"), false)
	gives(client.CFMExists(ctx, "c", "a", "z"), []bool{true, false})
	info := value(client.CFInfo(ctx, "c"))
	equal([]int64{info.NumItemsInserted, info.NumItemsDeleted, info.MaxIteration}, []int64{3, 1, 50})

	gives(client.CFReserveBucketSize(ctx, "buckets", 1000, 8), "OK")
	gives(client.CFReserveMaxIterations(ctx, "iterations", 1000, 10), "OK")
}

func fullFilters(client *redis.Client) {
	gives(client.BFReserveNonScaling(ctx, "b", 1e-6, 2), "OK")
	fails(client.BFMAdd(ctx, "b", "a", "b", "c"), "non scaling filter is full")
	fails(client.BFAdd(ctx, "b", "c"), "non scaling filter is full")
	gives(client.BFMExists(ctx, "b", "a", "b", "c"), []bool{true, true, false})
	equal(value(client.BFInfo(ctx, "b")).Capacity, 2)

	gives(client.CFReserveExpansion(ctx, "c", 100, 0), "OK")
	added := value(client.CFInsertNX(ctx, "c", nil, many()...))
	equal(slices.Contains(added, 1) && slices.Contains(added, -1), true)
	for n, isPresent := range value(client.CFMExists(ctx, "c", many()...)) {
		equal(isPresent || added[n] == -1, true)
	}
}

func dumps(client *redis.Client) {
	value(client.BFMAdd(ctx, "b", many()...))
	for chunk := value(client.BFScanDump(ctx, "b", 0)); chunk.Iter != 0; chunk = value(client.BFScanDump(ctx, "b", chunk.Iter)) {
		gives(client.BFLoadChunk(ctx, "b2", chunk.Iter, chunk.Data), "OK")
	}
	equal(slices.Contains(value(client.BFMExists(ctx, "b2", many()...)), false), false)

	value(client.CFInsert(ctx, "c", nil, many()...))
	for chunk := value(client.CFScanDump(ctx, "c", 0)); chunk.Iter != 0; chunk = value(client.CFScanDump(ctx, "c", chunk.Iter)) {
		gives(client.CFLoadChunk(ctx, "c2", chunk.Iter, chunk.Data), "OK")
	}
	equal(slices.Contains(value(client.CFMExists(ctx, "c2", many()...)), false), false)
}

func main() {
	options, err := redis.ParseURL(os.Args[1])
	if err != nil {
		log.Panic(err)
	}
	client := redis.NewClient(options)
	for _, check := range []func(*redis.Client){bloom, cuckoo, fullFilters, dumps} {
		value(client.FlushAll(ctx))
		check(client)
	}
	fmt.Println("ok")
}
