//go:build !linux

package main

import "errors"

func limitAddressSpace(int64, int) (int64, error) { return 0, errors.New("-room needs Linux") }
