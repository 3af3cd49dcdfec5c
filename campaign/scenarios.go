package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// scenario is a command that a fault strikes, and what comes before it.
type scenario struct {
	name string
	// fresh is set where no load comes first.
	fresh bool
	// suits and prepare may be nil.
	suits   func(source) bool
	prepare func(context.Context, *site) error
	args    func(*site) []string
	// followUp, if set, is what an operator does before the next sync.
	followUp func(context.Context, *site) error
}

func command(args ...string) func(*site) []string { return func(*site) []string { return args } }

func onBackup(args ...string) func(*site) []string {
	return func(s *site) []string { return slices.Concat(args, []string{s.backupPath()}) }
}

func scenarios() []scenario {
	return []scenario{
		{name: "load", fresh: true, args: command("sync")},
		{name: "changes", args: command("sync")},
		{name: "reconcile", suits: source.captures, prepare: openGap, args: command("sync")},
		{name: "reload", args: command("reload", entityName)},
		{name: "compact", prepare: takeChanges, args: command("compact")},
		// The backup that a fault leaves, the earlier one or the new, must be whole.
		{name: "backup", suits: source.restoresUnasked, prepare: backUp, args: onBackup("backup"), followUp: restore},
		{name: "restore", suits: source.restoresUnasked, prepare: backUp, args: onBackup("restore")},
		{name: "handover", suits: source.restoresUnasked, args: onBackup("backup", "--handover"), followUp: moveHost},
		{name: "verify", suits: func(s source) bool { return !s.keyless }, args: command(repairArgs()...)},
		// No sync can know of these differences, so only another repair mends them.
		{name: "repair", suits: source.captures, prepare: missChanges, args: command(repairArgs()...), followUp: repair},
	}
}

// openGap loses changes, so that the next round must read everything.
func openGap(ctx context.Context, s *site) error {
	if s.readsTable() {
		s.note("the capture settings change")
		s.capture = strings.Replace(s.capture, usualLag, "lag: 1h", 1)
		return errors.Join(missChanges(ctx, s), s.configure())
	}
	if s.protocol == overODP {
		s.note("the delta tokens expire")
		s.entity().ExpireTokens()
		return nil
	}
	s.sim.DropNextPackage()
	o, err := s.run(ctx, []string{"sync"}, nil)
	if err == nil && o.Code != exitFailed {
		return errors.New("a package was lost, and the round did not fail")
	}
	s.letGo()
	return errors.Join(err, s.change())
}

func takeChanges(ctx context.Context, s *site) error {
	return errors.Join(s.succeed(ctx, "sync"), s.change())
}

// backUp leaves a backup that is a round behind the state.
func backUp(ctx context.Context, s *site) error {
	return errors.Join(s.succeed(ctx, "backup", s.backupPath()), takeChanges(ctx, s))
}

func restore(ctx context.Context, s *site) error { return s.succeed(ctx, "restore", s.backupPath()) }

// moveHost hands over again if no backup has appeared, and restores it where no state is.
func moveHost(ctx context.Context, s *site) error {
	if _, err := os.Stat(s.backupPath()); err != nil {
		if err := s.succeed(ctx, "backup", "--handover", s.backupPath()); err != nil {
			return err
		}
	}
	return errors.Join(os.RemoveAll(filepath.Dir(s.statePath())), restore(ctx, s))
}

func missChanges(_ context.Context, s *site) error {
	s.note("%d changes that are not captured", s.changes)
	s.rows.ChurnUnseen(s.changes)
	return nil
}

func repairArgs() []string { return []string{"verify", "--repair", "--limit", "1"} }

func repair(ctx context.Context, s *site) error {
	s.letGo()
	return s.succeed(ctx, repairArgs()...)
}
